package mcp

import (
	"cmp"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
)

const (
	// minSecret keeps a value such as "1" from being blanked in every word.
	minSecret = 4
	// minUnnamed spares a setting such as "debug", whose name suggests no secret.
	minUnnamed = 8
)

var secretName = regexp.MustCompile(`(?i)key|token|secret|pass|pwd|credential`)

// redact hides the values of the headers and of Env, the credentials after a word
// such as Bearer, and the parts of the URL that may hold a key. A server may quote
// them when it refuses them, and the SDK quotes the URL.
func (o Options) redact(text string) string {
	var secrets []string
	add := func(least int, values ...string) {
		for _, value := range values {
			if value = strings.TrimSpace(value); len(value) >= least {
				secrets = append(secrets, value)
			}
		}
	}
	addVariable := func(name, value string) {
		if secretName.MatchString(name) {
			add(minSecret, value)
		}
		add(minUnnamed, append(strings.Fields(value), value)...)
	}
	for _, value := range o.Headers {
		_, credentials, _ := strings.Cut(strings.TrimSpace(value), " ")
		add(minSecret, value, credentials)
	}
	for name, value := range o.Env {
		addVariable(name, value)
	}
	// A value may have been made of one of these and a prefix.
	for _, name := range o.HideEnv {
		addVariable(name, os.Getenv(name))
	}
	if u, err := url.Parse(o.URL); err == nil {
		password, _ := u.User.Password()
		add(minSecret, u.RawQuery, password)
		add(minUnnamed, u.User.Username(), url.User(u.User.Username()).String(), u.Path, u.EscapedPath())
		for name, values := range u.Query() {
			if secretName.MatchString(name) {
				add(minSecret, values...)
			}
		}
	}
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	for _, secret := range secrets {
		text = strings.ReplaceAll(text, secret, "[hidden]")
	}
	return text
}
