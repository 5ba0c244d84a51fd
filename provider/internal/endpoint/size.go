package endpoint

import (
	"strings"

	"github.com/tidwall/gjson"
)

const (
	maxReplyBytes = 8 << 20
	// maxTokens keeps a sum of absurd counts from overflowing.
	maxTokens = 1 << 28
)

// Tally is the size of a reply so far, in bytes.
type Tally struct{ Size int }

// Keep counts text towards the reply's size, and frees it from its frame.
func (t *Tally) Keep(text string) string {
	t.Size += len(text)
	return strings.Clone(text)
}

// CheckSize refuses a reply of too many bytes, or of more than limit pieces.
func (e *Endpoint) CheckSize(t Tally, pieces, limit int, what string) error {
	if t.Size > maxReplyBytes || pieces > limit {
		return e.Fatalf("gave a reply of over %d MiB or %d %s; set a lower output limit", maxReplyBytes>>20, limit, what)
	}
	return nil
}

// Tokens reads one count of a host's report of usage.
func Tokens(usage gjson.Result, path string) int {
	return int(min(max(usage.Get(path).Int(), 0), maxTokens))
}
