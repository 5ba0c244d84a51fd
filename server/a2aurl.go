package server

import (
	"cmp"
	"net/http"
	"net/url"
	"regexp"
	"strings"
)

var (
	schemePattern = regexp.MustCompile(`^(?i:https?)$`)
	hostPattern   = regexp.MustCompile(`^([A-Za-z0-9._-]{1,253}|\[[0-9A-Fa-f:.]{2,45}\])(:[0-9]{1,5})?$`)
	pathPattern   = regexp.MustCompile(`^(/([A-Za-z0-9._~:@-]|%[0-9A-Fa-f]{2})+)*$`)
)

// baseURL returns where the client reached this handler. Each piece is the
// client's or a proxy's word, so it must be no more than that piece, and a reply
// that holds it must not be cached: a forger then misleads only itself.
func baseURL(r *http.Request) (string, error) {
	scheme := "http"
	if r.TLS != nil {
		scheme = "https"
	}
	scheme, host := cmp.Or(forwarded(r, "Proto"), scheme), cmp.Or(forwarded(r, "Host"), r.Host)
	prefix := strings.TrimSuffix(forwarded(r, "Prefix"), "/")
	switch {
	case !schemePattern.MatchString(scheme):
		return "", errMalformed.Errorf("the header X-Forwarded-Proto must be http or https")
	case !hostPattern.MatchString(host):
		return "", errMalformed.Errorf("the headers Host and X-Forwarded-Host must be a host and at most a port")
	case !pathPattern.MatchString(prefix):
		return "", errMalformed.Errorf("the header X-Forwarded-Prefix must be a plain path, such as /agent")
	}
	return strings.ToLower(scheme) + "://" + host + prefix + mountOf(r), nil
}

// forwarded returns what the proxy nearest the client wrote.
func forwarded(r *http.Request, name string) string {
	first, _, _ := strings.Cut(r.Header.Get("X-Forwarded-"+name), ",")
	return strings.TrimSpace(first)
}

// mountOf returns what http.StripPrefix took from the path.
func mountOf(r *http.Request) string {
	if asked, err := url.ParseRequestURI(r.RequestURI); err == nil {
		if mount, found := strings.CutSuffix(strings.TrimSuffix(asked.EscapedPath(), "/"), r.URL.EscapedPath()); found {
			return mount
		}
	}
	return ""
}
