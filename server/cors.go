package server

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/steerway/steerway/event"
)

var sameOrigin http.CrossOriginProtection

var usualPorts = map[string]string{"http": ":80", "https": ":443"}

// CheckOrigins returns the error with which [New] would refuse these [Options.CORSOrigins],
// so that a program can check its settings before it starts a runtime.
func CheckOrigins(origins []string) error {
	_, err := originsOf(origins)
	return err
}

// originsOf spells origins as a browser sends them.
func originsOf(given []string) (map[string]bool, error) {
	origins := map[string]bool{}
	for _, text := range given {
		origin := strings.TrimSuffix(strings.ToLower(strings.TrimSpace(text)), "/")
		u, err := url.Parse(origin)
		if err != nil || u.Hostname() == "" || origin != u.Scheme+"://"+u.Host || strings.ContainsAny(origin, "*,") {
			return nil, fmt.Errorf("%q is not an origin; name each one exactly, with a scheme and no path, such as https://app.example.com", text)
		}
		origins[strings.TrimSuffix(origin, usualPorts[u.Scheme])] = true
	}
	return origins, nil
}

// share lets a page of a listed origin read the reply, refusals included.
func (s *Server) share(header http.Header, r *http.Request) {
	if len(s.origins) > 0 {
		header.Add("Vary", "Origin")
	}
	if origin := r.Header.Get("Origin"); s.origins[origin] {
		header.Set("Access-Control-Allow-Origin", origin)
		header.Set("Access-Control-Expose-Headers", waitHeader+", Retry-After, WWW-Authenticate")
	}
}

func isPreflight(r *http.Request) bool {
	return r.Method == http.MethodOptions && r.Header.Get("Origin") != "" && r.Header.Get("Access-Control-Request-Method") != ""
}

// preflight needs no token, since a browser sends none.
func preflight(x *exchange) error {
	if !x.server.origins[x.r.Header.Get("Origin")] {
		return errOrigin(x.r)
	}
	header := x.w.Header()
	header.Set("Access-Control-Allow-Methods", "GET, HEAD, POST, PUT, PATCH, DELETE")
	// Any that it asks for, since an authorisation hook may read its own.
	header["Access-Control-Allow-Headers"] = x.r.Header.Values("Access-Control-Request-Headers")
	header.Set("Access-Control-Max-Age", "600")
	x.begin(http.StatusNoContent)
	return nil
}

func errOrigin(r *http.Request) error {
	return event.ErrForbidden.Errorf("pages from %.200q may not call this server; add that to its CORS origins", r.Header.Get("Origin"))
}
