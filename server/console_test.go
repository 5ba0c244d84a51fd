package server_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
)

// browse makes a request as a browser does, with no token.
func browse(handler http.Handler, method, path, etag string) *httptest.ResponseRecorder {
	w, r := httptest.NewRecorder(), httptest.NewRequestWithContext(context.Background(), method, path, nil)
	r.Header.Set("If-None-Match", etag)
	handler.ServeHTTP(w, r)
	return w
}

func TestTheConsoleLoadsWithoutATokenWhereverItIsMounted(t *testing.T) {
	x := serve(t, steerway.Agent{Model: ok})
	for _, prefix := range []string{"", "/apps/agent"} {
		handler := http.StripPrefix(prefix, x.handler)
		page := browse(handler, "GET", prefix+"/", "")
		types := map[string]bool{}
		paths := []string{prefix + "/", prefix + "/licenses.txt"}
		for _, link := range regexp.MustCompile(`(?:src|href)="([^"]+)"`).FindAllStringSubmatch(page.Body.String(), -1) {
			paths = append(paths, must((&url.URL{Path: prefix + "/"}).Parse(link[1])).String())
		}
		for _, path := range paths {
			got := browse(handler, "GET", path, "")
			if got.Code != 200 || got.Body.Len() == 0 {
				t.Fatalf("%s: got %d %.200s", path, got.Code, got.Body)
			}
			header := got.Header()
			types[strings.TrimSuffix(header.Get("Content-Type"), "; charset=utf-8")] = true
			equal(t, []string{header.Get("X-Content-Type-Options"), header.Get("Referrer-Policy"), header.Get("Cache-Control")},
				[]string{"nosniff", "no-referrer", "no-cache"})
			equal(t, strings.Split(header.Get("Content-Security-Policy"), "; "), []string{
				"default-src 'none'", "script-src 'self'", "style-src 'self'", "connect-src 'self'", "img-src 'self' blob:",
				"base-uri 'none'", "form-action 'none'", "frame-ancestors 'none'",
			})
			equal(t, browse(handler, "GET", path, header.Get("ETag")).Code, 304)
			equal(t, browse(handler, "HEAD", path, `"older"`).Code, 200)
		}
		if !types["text/html"] || !types["text/javascript"] || !types["text/css"] {
			t.Errorf("the page under %q is made of %v", prefix, types)
		}
	}
}

func TestTheConsoleAnswersOnlyForItsOwnFiles(t *testing.T) {
	x := serve(t, steerway.Agent{Model: ok})
	for _, path := range []string{"/missing.js", "/dist/index.html", "/web/package.json", "/v1", "/v1/../", "//"} {
		got := browse(x.handler, "GET", path, "")
		equal(t, []any{path, got.Code, decoded[event.Error](got.Body.Bytes()).Code}, []any{path, 404, event.ErrNotFound})
	}
	got := browse(x.handler, "POST", "/", "")
	equal(t, []any{got.Code, got.Header().Get("Allow")}, []any{405, "GET, HEAD"})
}
