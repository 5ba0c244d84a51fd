// Package encoded holds the JSON of a model's request without a second copy of the
// history in it, and lets a session's next request go on from the one before.
//
// A [JSON] refers to long texts and to images, and writes them out only as it is read.
// [Resume] finds the JSON of the entries that were already sent.
package encoded

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/steerway/steerway/internal/plainjson"
)

// shortestShared is the length from which referring to a text takes less memory than a copy.
const shortestShared = 64

// Quoted is text that is sent as a JSON string.
type Quoted []byte

// DataURL is an image or a file that is sent as a data: URL.
type DataURL struct {
	MediaType string
	Data      []byte
}

// The forms of a piece, besides a string and a [Quoted], which are escaped as they are read.
type (
	// verbatim is sent as it is.
	verbatim []byte
	// media is sent in base64.
	media []byte
	// nested is the pieces that another JSON had when it was added.
	nested []any
)

// JSON is JSON text that grows at its end. The bytes that it is given must not change
// afterwards. Its zero value is empty.
type JSON struct {
	pieces []any
	// open is the text after the last piece.
	open []byte
	// size is the length of the pieces as they are sent, and mediaBytes that of their images and files.
	size, mediaBytes int
	err              error
}

// Of returns the JSON of one value, as [JSON.Value] writes it.
func Of(value any) *JSON {
	j := &JSON{}
	j.Value(value)
	return j
}

// Len returns the length of the text, in bytes.
func (j *JSON) Len() int { return j.size + len(j.open) }

// Err returns the error of the first value that could not be added.
func (j *JSON) Err() error { return j.err }

// Syntax adds text as it is, such as a bracket.
func (j *JSON) Syntax(text string) { j.open = append(j.open, text...) }

// Item adds a value, after a comma unless it is the first.
func (j *JSON) Item(value any) {
	if j.Len() > 0 {
		j.Syntax(",")
	}
	j.Value(value)
}

// Array returns an array of the items so far. Later ones do not change it.
func (j *JSON) Array() *JSON {
	array := &JSON{}
	array.Syntax("[")
	array.Value(j)
	array.Syntax("]")
	return array
}

// Value adds a value as encoding/json would, but without its escapes for HTML. Maps and
// slices of maps may also hold a [Quoted], a [DataURL] or another *JSON.
func (j *JSON) Value(value any) {
	switch v := value.(type) {
	case map[string]any:
		j.object(v)
	case []map[string]any:
		j.Syntax("[")
		for i, item := range v {
			if i > 0 {
				j.Syntax(",")
			}
			j.object(item)
		}
		j.Syntax("]")
	case string:
		addString(j, v, value, utf8.ValidString(v))
	case Quoted:
		addString(j, v, value, utf8.Valid(v))
	case []byte:
		j.base64("", v)
	case DataURL:
		j.base64("data:"+v.MediaType+";base64,", v.Data)
	case json.RawMessage:
		j.raw(v)
	case *JSON:
		j.closeOpen()
		v.closeOpen()
		j.pieces = append(j.pieces, nested(v.pieces))
		j.size, j.mediaBytes, j.err = j.size+v.size, j.mediaBytes+v.mediaBytes, cmp.Or(j.err, v.err)
	default:
		j.marshal(v)
	}
}

func (j *JSON) object(fields map[string]any) {
	j.Syntax("{")
	for i, key := range slices.Sorted(maps.Keys(fields)) {
		if i > 0 {
			j.Syntax(",")
		}
		j.Value(key)
		j.Syntax(":")
		j.Value(fields[key])
	}
	j.Syntax("}")
}

// addString is given a text twice, since piece has it in an interface already.
func addString[T text](j *JSON, s T, piece any, valid bool) {
	if !valid {
		j.marshal(string(s))
		return
	}
	j.Syntax(`"`)
	if len(s) < shortestShared {
		j.open = appendEscaped(j.open, s)
	} else {
		j.refer(piece, escapedLen(s))
	}
	j.Syntax(`"`)
}

func (j *JSON) base64(prefix string, data []byte) {
	j.Value(prefix)
	j.open = j.open[:len(j.open)-len(`"`)]
	j.refer(media(data), base64.StdEncoding.EncodedLen(len(data)))
	j.mediaBytes += len(data)
	j.Syntax(`"`)
}

func (j *JSON) raw(value json.RawMessage) {
	var compact bytes.Buffer
	switch {
	case len(value) < shortestShared || json.Compact(&compact, value) != nil:
		j.marshal(value)
	case compact.Len() == len(value):
		j.refer(verbatim(value), len(value))
	default:
		j.open = append(j.open, compact.Bytes()...)
	}
}

func (j *JSON) marshal(value any) {
	text, err := plainjson.Text(value)
	j.Syntax(text)
	j.err = cmp.Or(j.err, err)
}

// refer adds a piece that is sent as so many bytes.
func (j *JSON) refer(piece any, size int) {
	j.closeOpen()
	j.pieces, j.size = append(j.pieces, piece), j.size+size
}

// closeOpen makes a piece of the open text.
func (j *JSON) closeOpen() {
	if len(j.open) > 0 {
		j.pieces, j.size, j.open = append(j.pieces, verbatim(bytes.Clone(j.open))), j.size+len(j.open), j.open[:0]
	}
}
