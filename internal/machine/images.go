package machine

import (
	"slices"
	"strconv"

	"github.com/steerway/steerway/event"
)

// Image is the content of an image part.
type Image struct {
	MediaType string
	Data      []byte
}

// An image is kept in chunks, so that a large one can be written a piece at a
// time between other sessions' commits.
const imageChunk = 256 << 10

type imageRecord struct {
	MediaType string `json:"media_type"`
	Chunks    int    `json:"chunks"`
}

func imageKey(digest string) string        { return "i/" + digest }
func chunkKey(digest string, n int) string { return imageKey(digest) + "/" + strconv.Itoa(n) }

func (image Image) chunks() [][]byte { return slices.Collect(slices.Chunk(image.Data, imageChunk)) }

func (d *decision) keepImages(s *State, draft *Draft) {
	for digest, image := range draft.Images {
		if d.Value(s, imageKey(digest)) != nil {
			continue
		}
		chunks := image.chunks()
		for n := 0; n < len(chunks) && draft.StagedIn != s.Log; n++ {
			d.put(s, chunkKey(digest, n), chunks[n])
		}
		d.put(s, imageKey(digest), encode(imageRecord{MediaType: image.MediaType, Chunks: len(chunks)}))
	}
}

// Stage stores one chunk of a message's images ahead of the message, and answers
// with the log that has it. It answers 0, and stores nothing, for a message that
// is a repeat or would be refused. No image can be read until its message is accepted.
type Stage struct {
	draft  *Draft
	digest string
	n      int
	chunk  []byte
}

// Stages returns none for images that are small enough for their message's commit.
func (draft *Draft) Stages() (stages []Stage) {
	size := 0
	for digest, image := range draft.Images {
		size += len(image.Data)
		for n, chunk := range image.chunks() {
			stages = append(stages, Stage{draft: draft, digest: digest, n: n, chunk: chunk})
		}
	}
	if size <= imageChunk {
		return nil
	}
	return stages
}

func (Stage) creates() {}

func (c Stage) decide(d *decision, s *State) (log int64, _ error) {
	if first, err := d.firstSent(s, c.draft); first != nil || err != nil || (Send{c.draft}).check(d, s) != nil {
		return 0, nil //nolint:nilerr // the message's own command gives the refusal
	}
	d.create(s, event.Settings{})
	if d.Value(s, imageKey(c.digest)) == nil {
		d.put(s, chunkKey(c.digest, c.n), c.chunk)
	}
	return s.Log, nil
}

// GetImage reads an image that was sent to the session.
type GetImage struct{ Digest string }

func (q GetImage) decide(d *decision, s *State) (Image, error) {
	var r imageRecord
	if digestPattern.MatchString(q.Digest) {
		r, _ = decode[imageRecord](q.Digest, d.Value(s, imageKey(q.Digest)))
	}
	if r.Chunks == 0 && s.Parent != "" { // the images of a copy stay with its original
		return q.decide(d, d.Session(s.Parent))
	}
	if r.Chunks == 0 {
		return Image{}, event.ErrNotFound.Errorf("session %q has no image with the digest %.80q", s.ID, q.Digest)
	}
	image := Image{MediaType: r.MediaType}
	for n := range r.Chunks {
		image.Data = append(image.Data, d.Value(s, chunkKey(q.Digest, n))...)
	}
	return image, nil
}
