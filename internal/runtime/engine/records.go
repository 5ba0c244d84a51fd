package engine

import (
	"hash/maphash"
	"maps"
)

const maxKnownKeys = 1 << 16

var keySeed = maphash.MakeSeed()

// records holds what a session knows of its machine's records without the store.
//
// Records follow from events, so those of the log's tail are not stored until
// the next snapshot is, in its commit; whoever reads the tail derives them again.
// That keeps their index out of most commits.
type records struct {
	unsaved map[string][]byte
	// saved has a hash of each stored record's key, if the log was read from its
	// start; otherwise it is nil. It tells that an id is new without a read.
	saved map[uint64]struct{}
}

// lookup returns a record, or nil for none, if that is known without the store.
func (r *records) lookup(key string) (value []byte, known bool) {
	if value := r.unsaved[key]; value != nil {
		return value, true
	}
	_, mayExist := r.saved[maphash.String(keySeed, key)]
	return nil, r.saved != nil && !mayExist
}

func (r *records) add(key string, value []byte) {
	if r.unsaved == nil {
		r.unsaved = map[string][]byte{}
	}
	r.unsaved[key] = value
}

// saveInto hands the unsaved records to a commit.
func (r *records) saveInto(put map[string][]byte) {
	maps.Copy(put, r.unsaved)
	if len(r.saved) >= maxKnownKeys {
		r.saved = nil
	}
	if r.saved != nil {
		for key := range r.unsaved {
			r.saved[maphash.String(keySeed, key)] = struct{}{}
		}
	}
	r.unsaved = nil
}
