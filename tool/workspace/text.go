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
	maxLine   = 64 << 10 // bytes of a line that are looked at
	sniffSize = 8 << 10  // bytes in which a zero marks a file as binary

	bom = "\uFEFF"
)

var errBinary = errors.New("binary, or text in UTF-16")

// textFile reads lines in memory that does not grow with their length.
type textFile struct {
	*os.File
	reader *bufio.Reader
	// number is that of the line last read, and long says that it goes on.
	number int
	long   bool
}

func (f *folder) openText(t target) (*textFile, error) {
	if !t.info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is a pipe, socket or device; only regular files can be read", t)
	}
	file, err := f.open(t)
	if err != nil {
		return nil, err
	}
	reader := bufio.NewReaderSize(file, maxLine)
	head, err := reader.Peek(sniffSize)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		err = fmt.Errorf("%s cannot be read: %w", t, cause(err))
	case bytes.IndexByte(head, 0) >= 0:
		err = fmt.Errorf("%s (%d bytes) is %w; only UTF-8 text can be read", t, t.info.Size(), errBinary)
	default:
		_, err = reader.Discard(len(head) - len(bytes.TrimPrefix(head, []byte(bom))))
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return &textFile{File: file, reader: reader}, nil
}

// next returns the next line with its ending, or the start of a long one, or
// io.EOF. The bytes last until the next call.
func (t *textFile) next(ctx context.Context) ([]byte, error) {
	for ctx.Err() == nil {
		line, err := t.reader.ReadSlice('\n')
		continued := t.long
		t.long = errors.Is(err, bufio.ErrBufferFull)
		if len(line) == 0 || err != nil && !t.long && !errors.Is(err, io.EOF) {
			return nil, err
		}
		if !continued {
			t.number++
			return line, nil
		}
	}
	return nil, ctx.Err()
}

// isUTF8 judges the line last read. A long one may stop within a character.
func (t *textFile) isUTF8(line []byte) bool {
	if t.long {
		line = bytes.TrimRight(line, "\uFFFD") // which also matches invalid bytes
	}
	return utf8.Valid(line)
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
	file, err := f.openText(t)
	return t, file, err
}
