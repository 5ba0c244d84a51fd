package openai

import (
	"cmp"
	"net"
	"net/url"
	"strings"
)

// geminiBaseURL reads GOOGLE_GEMINI_BASE_URL, to which Google's SDK adds the API's version.
func geminiBaseURL(value string) string {
	root := strings.TrimSuffix(strings.TrimRight(value, "/"), "/openai")
	return strings.TrimSuffix(root, "/v1beta") + "/v1beta/openai"
}

// ollamaBaseURL reads OLLAMA_HOST, whose scheme, host and port are each optional.
// It returns a malformed value as it is, for the caller to refuse.
func ollamaBaseURL(value string) string {
	address, port := strings.Trim(value, `"' `), ""
	if ip := net.ParseIP(address); ip != nil {
		address = net.JoinHostPort(address, "")
	}
	if !strings.Contains(address, "://") {
		address, port = "http://"+address, "11434"
	}
	base, err := url.Parse(address)
	if err != nil {
		return value
	}
	host := base.Hostname()
	// Ollama's server reads the same variable, where such a host means every interface.
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	base.Host = strings.TrimSuffix(net.JoinHostPort(host, cmp.Or(base.Port(), port)), ":")
	base.Path = strings.TrimSuffix(strings.TrimRight(base.Path, "/"), "/v1") + "/v1"
	return base.String()
}
