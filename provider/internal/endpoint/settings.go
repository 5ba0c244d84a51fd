package endpoint

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// shortestSecret keeps a header's value such as "1" from garbling every error.
const shortestSecret = 8

var (
	headerName = regexp.MustCompile("^[\\w!#$%&'*+.^`|~-]+$")
	// transportHeaders would be ignored, or would break the exchange.
	transportHeaders = []string{"Accept-Encoding", "Connection", "Content-Length", "Host", "Transfer-Encoding"}
)

// WithHeaders adds a user's own headers, which errors treat as secrets.
func (v Vendor) WithHeaders(headers map[string]string) Vendor {
	v.userHeaders = headers
	return v
}

func getenv(name string) string { return strings.TrimSpace(os.Getenv(name)) }

func (v Vendor) baseURL(given string) (*url.URL, error) {
	address, subject := strings.TrimSpace(given), "the model's base URL"
	if set := getenv(v.BaseURLVariable); address == "" && set != "" {
		address, subject = set, v.BaseURLVariable
		if v.ExpandBaseURL != nil {
			address = v.ExpandBaseURL(set)
		}
	}
	// The URL is not quoted: one that is malformed may be a misplaced key.
	base, err := url.Parse(cmp.Or(address, v.BaseURL))
	if err != nil || base.Host == "" || (base.Scheme != "http" && base.Scheme != "https") {
		return nil, mend(settingBaseURL, fmt.Errorf("%s must start with http:// or https:// and a host, as in http://127.0.0.1:8080/v1", subject))
	}
	base.Path, base.RawPath = strings.TrimRight(base.Path, "/"), ""
	return base, nil
}

// setHeaders gathers the headers of every request. Of two with one name, the later wins:
// the vendor's, the key's, those from the environment, and the given ones.
func (e *Endpoint) setHeaders(key string) error {
	e.header = http.Header{"Content-Type": {"application/json"}, "Accept": {"text/event-stream"}}
	for name, value := range e.vendor.Headers {
		e.header.Set(name, value)
	}
	keyHeader := e.vendor.KeyHeader
	if e.key = cmp.Or(strings.TrimSpace(key), getenv(e.vendor.KeyVariable)); e.key == "" {
		e.key, keyHeader = getenv(e.vendor.TokenVariable), ""
	}
	switch {
	case strings.ContainsFunc(e.key, unicode.IsControl):
		return mend(settingKey, errors.New("the API key has a line break or another control character in it: copy it again"))
	case e.key == "":
	case keyHeader != "":
		e.header.Set(keyHeader, e.key)
	default:
		e.header.Set("Authorization", "Bearer "+e.key)
	}
	var errs []error
	for name, variable := range e.vendor.HeaderVariables {
		if value := getenv(variable); value != "" {
			errs = append(errs, e.setHeader(variable, name, value))
		}
	}
	for line := range strings.Lines(getenv(e.vendor.HeadersVariable)) {
		if name, value, found := strings.Cut(line, ":"); found {
			errs = append(errs, e.setHeader(e.vendor.HeadersVariable, name, value))
		} else if strings.TrimSpace(line) != "" {
			errs = append(errs, fmt.Errorf(`%s has a line without a colon: write each header as "Name: value"`, e.vendor.HeadersVariable))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(e.vendor.userHeaders)) {
		errs = append(errs, e.setHeader("the model's headers", name, e.vendor.userHeaders[name]))
	}
	return cmp.Or(errs...)
}

// setHeader quotes neither a value nor a malformed name, which may hold one.
func (e *Endpoint) setHeader(source, name, value string) error {
	name, value = http.CanonicalHeaderKey(strings.TrimSpace(name)), strings.TrimSpace(value)
	switch {
	case !headerName.MatchString(name):
		return fmt.Errorf("%s: a header's name is empty, or has a space or another character that HTTP forbids", source)
	case slices.Contains(transportHeaders, name):
		return fmt.Errorf("%s: the header %s belongs to the connection; remove it", source, name)
	case strings.ContainsFunc(value, unicode.IsControl):
		return fmt.Errorf("%s: the header %s has a line break or another control character in it; copy it again", source, name)
	}
	e.header.Set(name, value)
	// A host may quote a credential without its scheme, such as Bearer.
	for _, secret := range []string{value, value[strings.LastIndex(value, " ")+1:]} {
		if len(secret) >= shortestSecret {
			e.secrets = append(e.secrets, secret)
		}
	}
	return nil
}

func (e *Endpoint) hasCredential() bool {
	return e.header.Get("Authorization") != "" || e.header.Get(e.vendor.KeyHeader) != ""
}

// querySecrets returns the values in the base URL's query, as written and decoded. The page of
// a redirect or of a proxy's error may quote the whole address. A person needs to read which
// api-version a host refuses, so that one is no secret.
func (e *Endpoint) querySecrets() (secrets []string) {
	for field := range strings.SplitSeq(e.base.RawQuery, "&") {
		name, value, hasName := strings.Cut(field, "=")
		if !hasName {
			value = field
		}
		if name == "api-version" || len(value) < shortestSecret {
			continue
		}
		decoded, _ := url.QueryUnescape(value) // it is empty if the value is malformed
		secrets = append(secrets, value, decoded)
	}
	return secrets
}

// withoutSecrets hides the key, the base URL's credentials, and the values of the user's headers and of that URL's query.
func (e *Endpoint) withoutSecrets(text string) string {
	headers := e.secrets
	if user := e.base.User; user != nil { // net/http sends it as a header, even if it is only a token in the name's place
		password, _ := user.Password()
		headers = append(slices.Clip(headers), base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
		if decoded := cmp.Or(password, user.Username()); len(decoded) >= shortestSecret {
			headers = append(headers, decoded)
		}
	}
	// Longer ones go first, since one secret may begin with another.
	secrets := slices.Concat([]string{e.key}, headers, e.querySecrets())
	slices.SortStableFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, secret := range secrets {
		mark := "[query]"
		if secret == e.key {
			mark = "[key]"
		} else if slices.Contains(headers, secret) {
			mark = "[header]"
		}
		if secret != "" {
			pairs = append(pairs, secret, mark, url.QueryEscape(secret), mark)
		}
	}
	return strings.NewReplacer(pairs...).Replace(text)
}
