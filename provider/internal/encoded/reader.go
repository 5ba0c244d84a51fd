package encoded

import (
	"cmp"
	"encoding/base64"
	"io"
)

// chunkBytes is how much of a piece is written out at a time. It is a multiple of three,
// so that base64 pads only the last chunk.
const chunkBytes = 3 << 8

// Reader returns a reader of the text so far. It stays valid when more is added. Once a
// first one has been made, more may be made concurrently.
func (j *JSON) Reader() io.Reader {
	j.closeOpen()
	return &reader{pieces: j.pieces, scratch: make([]byte, 0, longestEscape*min(chunkBytes, j.size))}
}

// Bytes returns the whole text, and [JSON.Err].
func (j *JSON) Bytes() ([]byte, error) {
	data := make([]byte, j.Len())
	_, err := io.ReadFull(j.Reader(), data)
	return data, cmp.Or(j.err, err)
}

type reader struct {
	pieces []any
	// outer has what follows pieces, in each JSON that encloses them.
	outer [][]any
	// offset is how much of the first piece has been written out.
	offset int
	// ready is what has been written out and not read. It is verbatim, or else lies in scratch.
	ready, scratch []byte
}

func (r *reader) Read(p []byte) (n int, _ error) {
	for n < len(p) {
		switch {
		case len(r.ready) > 0:
			copied := copy(p[n:], r.ready)
			n, r.ready = n+copied, r.ready[copied:]
		case len(r.pieces) > 0:
			r.writeOut()
		case len(r.outer) > 0:
			r.pieces, r.outer = r.outer[len(r.outer)-1], r.outer[:len(r.outer)-1]
		default:
			*r = reader{} // a request holds its body for as long as the reply streams
			return n, io.EOF
		}
	}
	return n, nil
}

// writeOut makes the next chunk ready, or enters a nested piece.
func (r *reader) writeOut() {
	switch piece := r.pieces[0].(type) {
	case verbatim:
		r.ready, r.pieces = piece, r.pieces[1:]
		return
	case nested:
		r.pieces, r.outer = piece, append(r.outer, r.pieces[1:])
		return
	case string:
		r.scratch = appendEscaped(r.scratch[:0], nextChunk(r, piece))
	case Quoted:
		r.scratch = appendEscaped(r.scratch[:0], nextChunk(r, piece))
	case media:
		r.scratch = base64.StdEncoding.AppendEncode(r.scratch[:0], nextChunk(r, piece))
	}
	r.ready = r.scratch
}

// nextChunk returns the next chunk of the first piece, and moves the reader past it.
func nextChunk[T text](r *reader, piece T) T {
	rest := piece[r.offset:]
	if len(rest) > chunkBytes {
		r.offset += chunkBytes
		return rest[:chunkBytes]
	}
	r.pieces, r.offset = r.pieces[1:], 0
	return rest
}
