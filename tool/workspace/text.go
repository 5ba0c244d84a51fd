package workspace

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"
)

const (
	maxLine   = 64 << 10 // bytes of a line that are held in memory
	sniffSize = 8 << 10  // bytes in which a zero marks a file as binary
)

var errBinary = errors.New("binary")

// textFile reads lines in memory that does not grow with their length.
type textFile struct {
	io.Closer
	// text is the file's text without a byte order mark. Offsets count its bytes.
	text *io.SectionReader
	// digest stands for the file's content. It is empty if the file is read in pieces.
	digest string

	reader *bufio.Reader
	// number is that of the line last read, which lies from start up to end.
	number     int
	start, end int64
}

// openText reads a file at once if whole is set and it has at most maxFile bytes, so
// that the digest is that of the very text that is shown.
func (f *folder) openText(t target, whole bool) (*textFile, error) {
	if !t.info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is a pipe, socket or device; only regular files can be read", t)
	}
	file, err := f.open(t)
	if err != nil {
		return nil, err
	}
	opened := &textFile{Closer: file}
	if err := opened.load(file, t, whole); err != nil {
		file.Close()
		return nil, err
	}
	opened.reader = bufio.NewReaderSize(opened.text, maxLine)
	return opened, nil
}

func (t *textFile) load(file *os.File, at target, whole bool) error {
	head, err := io.ReadAll(io.NewSectionReader(file, 0, sniffSize))
	if err != nil {
		return fmt.Errorf("%s cannot be read: %w", at, cause(err))
	}
	size, format := at.info.Size(), formatOf(head)
	if format.utf16 == nil && bytes.IndexByte(head, 0) >= 0 {
		return binaryError(at)
	}
	if format.utf16 == nil && (!whole || size > maxFile) {
		t.text = io.NewSectionReader(file, int64(len(format.mark)), size-int64(len(format.mark)))
		return nil
	}
	content, err := readAll(file, at)
	if err != nil {
		return err
	}
	doc, err := decode(content, at)
	if err != nil {
		return err
	}
	t.text, t.digest = io.NewSectionReader(strings.NewReader(doc.text), 0, int64(len(doc.text))), digestOf(content)
	return nil
}

func binaryError(t target) error {
	return fmt.Errorf("%s (%d bytes) is %w, and file tools handle only text; use a command", t, t.info.Size(), errBinary)
}

// readAll returns a content of up to maxFile bytes, which is never nil.
func readAll(file *os.File, t target) ([]byte, error) {
	if t.info.Size() > maxFile {
		return nil, fmt.Errorf("%s has %d bytes and the limit is %d; use a command", t, t.info.Size(), maxFile)
	}
	content, err := io.ReadAll(io.NewSectionReader(file, 0, maxFile+1))
	switch {
	case err != nil:
		return nil, fmt.Errorf("read %s: %w", t, cause(err))
	case len(content) > maxFile:
		return nil, fmt.Errorf("%s changed while it was being read; try again", t)
	}
	return content, nil
}

// next returns the next line with its ending, or io.EOF. The bytes last until the next
// call. A line of more than maxLine bytes is nil, and is read with part.
func (t *textFile) next(ctx context.Context) ([]byte, error) {
	t.start = t.end
	for ctx.Err() == nil {
		line, err := t.reader.ReadSlice('\n')
		t.end += int64(len(line))
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		if t.end == t.start || err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		t.number++
		if int64(len(line)) < t.end-t.start {
			return nil, nil
		}
		return line, nil
	}
	return nil, ctx.Err()
}

// part returns about size bytes of the line last read, from about the offset from, and
// the offset at which they begin. Both ends move back to the start of a character.
func (t *textFile) part(from int64, size int) ([]byte, int64, error) {
	base := max(t.start, from-utf8.UTFMax)
	data, err := io.ReadAll(io.NewSectionReader(t.text, base, min(t.end, from+int64(size)+1)-base))
	boundary := func(at int) int {
		for back := at; back < len(data) && back >= max(0, at-utf8.UTFMax+1); back-- {
			if utf8.RuneStart(data[back]) {
				return back
			}
		}
		return min(at, len(data))
	}
	first := boundary(int(from - base))
	return data[first:boundary(int(from-base)+size)], base + int64(first), err
}

func withLF(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") }

// findText opens the text file at a path. ifFolder says what to do if it is one.
func (f *folder) findText(name, ifFolder string) (target, *textFile, error) {
	t, err := f.find(name)
	if err != nil {
		return target{}, nil, err
	}
	if t.info.IsDir() {
		return target{}, nil, fmt.Errorf("%s is a folder; %s", t, ifFolder)
	}
	if err := f.checkApproved(f.whyAskToRead(name)); err != nil {
		return target{}, nil, err
	}
	file, err := f.openText(t, true)
	return t, file, err
}
