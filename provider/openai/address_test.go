package openai

import "testing"

func TestOllamaHostIsReadAsOllamaReadsIt(t *testing.T) {
	for value, want := range map[string]string{
		"gpu": "http://gpu:11434/v1", "gpu:80/a/": "http://gpu:80/a/v1", ":9": "http://127.0.0.1:9/v1", `"0.0.0.0"`: "http://127.0.0.1:11434/v1",
		"https://gpu/v1/": "https://gpu/v1", "::1": "http://[::1]:11434/v1", "http://[::1]": "http://[::1]/v1", "gpu:x": "gpu:x",
	} {
		if got := ollamaBaseURL(value); got != want {
			t.Errorf("%s is read as %s, want %s", value, got, want)
		}
	}
}
