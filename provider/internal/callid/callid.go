// Package callid gives the calls of a history IDs that a provider accepts.
package callid

import (
	"crypto/sha256"
	"encoding/base32"
)

// length suits the strictest host, which wants exactly nine alphanumerics.
const length = 9

// Map serves one pass over a history, oldest entry first. An ID depends only on
// those before it, so a longer history leaves a cached prefix as it was.
type Map struct {
	fits func(id string) bool
	sent map[string]string
	used map[string]bool
}

// NewMap returns a map that keeps the IDs that fit.
func NewMap(fits func(id string) bool) *Map {
	return &Map{fits: fits, sent: map[string]string{}, used: map[string]bool{}}
}

// Call returns the ID to send for the next call: its own, unless that is
// missing, taken or does not fit.
func (m *Map) Call(id string) string {
	sent := id
	if id == "" || !m.fits(id) {
		sent = derive(id)
	}
	for m.used[sent] {
		sent = derive(sent)
	}
	m.sent[id], m.used[sent] = sent, true
	return sent
}

// Result returns the ID that was sent for the latest call with this one.
func (m *Map) Result(id string) string { return m.sent[id] }

func derive(id string) string {
	sum := sha256.Sum256([]byte(id))
	return base32.StdEncoding.EncodeToString(sum[:])[:length]
}
