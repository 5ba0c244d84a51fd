// Package console serves the web console's files. Their source is in web/, where "npm run
// build" bundles them into dist/. Begin at [Files], or for the page at web/src/state/live.ts.
package console

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"time"
)

//go:embed dist
var bundle embed.FS

// policy keeps whatever gets past the page's sanitiser from running or from
// reaching another host. Images are blob: because fetching one takes the token.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' blob:; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

// contentTypes stands in for package mime, whose answers vary with the system:
// under nosniff, a wrong one leaves the page blank.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".txt":  "text/plain; charset=utf-8",
	".svg":  "image/svg+xml",
}

// Files returns a handler for each file by its URL path. The page is at "/".
func Files() (map[string]http.Handler, error) {
	entries, err := fs.ReadDir(bundle, "dist")
	if err != nil {
		return nil, err
	}
	files := map[string]http.Handler{}
	for _, entry := range entries {
		name := entry.Name()
		content, err := bundle.ReadFile("dist/" + name)
		if err != nil {
			return nil, err
		}
		contentType, known := contentTypes[path.Ext(name)]
		if !known {
			return nil, fmt.Errorf("%s has no content type; add one to contentTypes", name)
		}
		if name == "index.html" {
			name = ""
		}
		files["/"+name] = file{content, contentType, fmt.Sprintf(`"%x"`, sha256.Sum256(content))}
	}
	return files, nil
}

type file struct {
	content           []byte
	contentType, etag string
}

func (f file) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Type", f.contentType)
	header.Set("ETag", f.etag)
	// Names stay the same from version to version, so a cache must always ask.
	header.Set("Cache-Control", "no-cache")
	header.Set("Content-Security-Policy", policy)
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("X-Content-Type-Options", "nosniff")
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(f.content))
}
