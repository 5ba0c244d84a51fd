package server

import (
	"net/http"

	"github.com/steerway/steerway/internal/console"
)

// serveConsole adds the web page. Its files hold no secret and need no token:
// the page takes one from its URL's fragment, which a browser never sends.
func (s *Server) serveConsole() error {
	files, err := console.Files()
	if err != nil {
		return err
	}
	for path, file := range files {
		if path == "/" {
			path = "/{$}"
		}
		s.mux.Handle(path, s.handler(func(x *exchange) error {
			if x.r.Method != http.MethodGet && x.r.Method != http.MethodHead {
				return x.wrongMethod("GET, HEAD")
			}
			x.allowWriting(s.patience.write)
			file.ServeHTTP(x.w, x.r)
			return nil
		}))
	}
	return nil
}
