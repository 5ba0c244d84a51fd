package encoded

import (
	"hash/maphash"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/history"
)

const (
	// maxKeptBytes bounds the JSON that is kept for a session's next request, with the texts
	// that it refers to. It has room for a million tokens.
	maxKeptBytes = 8 << 20
	// maxKeptMediaBytes bounds the images and files in it. A session's history keeps no more
	// either: larger ones are read for each request, under a budget.
	maxKeptMediaBytes = 1 << 20
)

// Conversation is a history in one wire format.
type Conversation interface {
	// Add encodes the entries that follow those so far. It reports false if they change how
	// earlier ones are to be sent, and the conversation is then of no more use.
	Add(entries []event.Entry) bool
	// JSON returns what has been encoded.
	JSON() *JSON
}

// kept is what a cache holds between two requests of a session.
type kept[C Conversation] struct {
	key          any
	conversation C
	// entries is how many entries the conversation has, and sum is their fingerprint.
	entries int
	sum     uint64
}

// Resume returns the conversation of a history. It goes on from the one in the cache if that
// has an equal key and the history begins with its entries, and otherwise from a new one.
// The key must be comparable, and stand for all else that the encoding depends on.
//
// The caller calls keep once it has done with the conversation, to put that in the cache.
func Resume[C Conversation](cache *history.Cache, key any, entries []event.Entry, begin func() C) (conversation C, keep func()) {
	k, found := cache.Take().(kept[C])
	if !found || k.key != key || !k.isStartOf(entries) || !k.conversation.Add(entries[k.entries:]) {
		k = kept[C]{key: key, conversation: begin()}
		k.conversation.Add(entries)
	}
	return k.conversation, func() {
		if j := k.conversation.JSON(); cache != nil && j.Len() <= maxKeptBytes && j.mediaBytes <= maxKeptMediaBytes {
			k.entries, k.sum = len(entries), fingerprint(k.sum, entries[k.entries:])
			cache.Put(k)
		}
	}
}

// isStartOf goes by content, since a loop, or a model that wraps this one, may send any history.
func (k kept[C]) isStartOf(entries []event.Entry) bool {
	// Images from results are sent after the last result, so a run of those cannot be added to.
	if len(entries) < k.entries || len(entries) > k.entries && entries[k.entries].Role == event.ToolRole {
		return false
	}
	return fingerprint(0, entries[:k.entries]) == k.sum
}

// seed is random and never leaves the process, so nobody can choose two texts with one fingerprint.
var seed = maphash.MakeSeed()

// fingerprint adds entries to the sum of those before them. It covers each field that a provider reads.
func fingerprint(sum uint64, entries []event.Entry) uint64 {
	add := func(data []byte, texts [7]string) {
		sum = maphash.Comparable(seed, struct {
			before, data uint64
			texts        [7]string
		}{sum, maphash.Bytes(seed, data), texts})
	}
	for i := range entries {
		e := &entries[i]
		add(e.Raw, [7]string{string(e.Role), e.Text, e.Reasoning, string(e.Cut), e.Call, e.Tool, string(e.Status)})
		for _, part := range e.Parts {
			add(part.Data, [7]string{"part", string(part.Type), part.Text, part.Name, part.MediaType})
		}
		for j := range e.Calls {
			add(e.Calls[j].Input, [7]string{"call", e.Calls[j].ID, e.Calls[j].Tool})
		}
	}
	return sum
}
