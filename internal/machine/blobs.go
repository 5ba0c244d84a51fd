package machine

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strconv"
)

// A blob is kept in chunks, so that a large one can be written a piece at a time
// between other sessions' commits. Its record is written last, and makes it readable.
const blobChunk = 256 << 10

// blobKind begins the keys of one kind of blob. The kinds are kept apart because
// different people may read them.
type blobKind string

const (
	imageBlob blobKind = "i/"
	fileBlob  blobKind = "b/"
)

type blobRecord struct {
	MediaType string `json:"media_type,omitempty"`
	Chunks    int    `json:"chunks"`
}

func (k blobKind) key(digest string) string { return string(k) + digest }

func (k blobKind) chunkKey(digest string, n int) string { return k.key(digest) + "/" + strconv.Itoa(n) }

func chunksOf(data []byte) [][]byte { return slices.Collect(slices.Chunk(data, blobChunk)) }

func digestOf(data []byte) string {
	hash := sha256.Sum256(data)
	return hex.EncodeToString(hash[:])
}

// keepBlob stores a blob unless the log has it. Staged says that its chunks are stored.
func (d *decision) keepBlob(s *State, kind blobKind, digest, mediaType string, data []byte, staged bool) {
	if d.Value(s, kind.key(digest)) != nil {
		return
	}
	chunks := chunksOf(data)
	for n := 0; n < len(chunks) && !staged; n++ {
		d.put(s, kind.chunkKey(digest, n), chunks[n])
	}
	d.put(s, kind.key(digest), encode(blobRecord{MediaType: mediaType, Chunks: len(chunks)}))
}

func (d *decision) stageChunk(s *State, kind blobKind, digest string, n int, chunk []byte) {
	if d.Value(s, kind.key(digest)) == nil {
		d.put(s, kind.chunkKey(digest, n), chunk)
	}
}

func (d *decision) blobRecord(s *State, kind blobKind, digest string) (_ blobRecord, found bool) {
	if !digestPattern.MatchString(digest) {
		return blobRecord{}, false
	}
	return decode[blobRecord](digest, d.Value(s, kind.key(digest)))
}

func (d *decision) blob(s *State, kind blobKind, digest string) (data []byte, mediaType string, found bool) {
	r, found := d.blobRecord(s, kind, digest)
	if r.Chunks > 1 {
		data = make([]byte, 0, r.Chunks*blobChunk)
	}
	for n := range r.Chunks {
		data = append(data, d.Value(s, kind.chunkKey(digest, n))...)
	}
	return data, r.MediaType, found
}
