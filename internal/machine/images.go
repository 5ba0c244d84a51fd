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

func (d *decision) keepImages(s *State, images map[string]Image) {
	for digest, image := range images {
		if d.Value(s, imageKey(digest)) != nil {
			continue
		}
		n := 0
		for chunk := range slices.Chunk(image.Data, imageChunk) {
			d.put(s, chunkKey(digest, n), chunk)
			n++
		}
		d.put(s, imageKey(digest), encode(imageRecord{MediaType: image.MediaType, Chunks: n}))
	}
}

// GetImage reads an image that was sent to the session.
type GetImage struct{ Digest string }

func (q GetImage) decide(d *decision, s *State) (Image, error) {
	var r imageRecord
	if digestPattern.MatchString(q.Digest) {
		r, _ = decode[imageRecord](q.Digest, d.Value(s, imageKey(q.Digest)))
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
