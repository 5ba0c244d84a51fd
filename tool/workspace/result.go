package workspace

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

const maxResult = 32 << 10 // bytes of a result, before its remarks

var errFull = errors.New("the result is full")

// result collects the lines of a tool's output, up to maxResult.
type result struct {
	text    strings.Builder
	garbled *target // a file whose lines could not be shown as they are
}

// add takes all of line, or else none of it and returns errFull.
func (r *result) add(line string) error {
	line = strings.ToValidUTF8(line, "\uFFFD")
	if r.text.Len()+len(line) > maxResult {
		return errFull
	}
	r.text.WriteString(line)
	return nil
}

// remark adds the tool's own words, set apart from what it found.
func (r *result) remark(format string, args ...any) {
	if r.text.Len() > 0 {
		if !strings.HasSuffix(r.text.String(), "\n") {
			r.text.WriteByte('\n')
		}
		r.text.WriteByte('\n')
	}
	fmt.Fprintf(&r.text, "["+format+"]", args...)
}

// noteEncoding remembers t if text, which comes from it, could not be shown as it is.
func (r *result) noteEncoding(t target, text []byte) {
	if !utf8.Valid(text) {
		r.garbled = &t
	}
}

// finish returns the text with its last remark.
func (r *result) finish() string {
	if r.garbled != nil {
		r.remark("%s is not UTF-8: bytes that do not fit were replaced. The file keeps them, as long as the text that you change is ASCII.", r.garbled)
	}
	return r.String()
}

func (r *result) String() string { return r.text.String() }

// headAndTail keeps both ends of a stream, in memory that does not grow with it.
type headAndTail struct {
	head, tail []byte
	total      int64
}

const endSize = maxResult / 2

func (h *headAndTail) Write(p []byte) (int, error) {
	h.total += int64(len(p))
	toHead := min(len(p), endSize-len(h.head))
	h.head = append(h.head, p[:toHead]...)
	h.tail = append(h.tail, p[toHead:]...)
	if extra := len(h.tail) - endSize; extra > 0 {
		h.tail = slices.Delete(h.tail, 0, extra)
	}
	return len(p), nil
}

func (h *headAndTail) String() string {
	var gap string
	if lost := h.total - int64(len(h.head)+len(h.tail)); lost > 0 {
		gap = fmt.Sprintf("\n\n[%d bytes of output were left out here.]\n\n", lost)
	}
	// A mark of one byte keeps binary output from growing past the limit.
	return strings.ReplaceAll(strings.ToValidUTF8(string(h.head)+gap+string(h.tail), "?"), "\x00", "?")
}
