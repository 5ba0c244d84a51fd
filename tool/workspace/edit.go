package workspace

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"
)

const editDescription = "Replace one piece of a text file of the workspace. The piece must occur exactly once. The file keeps its line endings."

type editInput struct {
	Path string `json:"path" jsonschema:"The file, relative to the workspace."`
	Old  string `json:"old" jsonschema:"The text to replace, exactly as in the file, with enough around it to be unique."`
	New  string `json:"new" jsonschema:"The text to put in its place."`
}

func editFile(ctx context.Context, f *folder, in editInput) (string, error) {
	old, replacement := withLF(in.Old), withLF(in.New)
	if old == "" {
		return "", errors.New("old is empty; give the text to replace, or use write_file for a whole file")
	}
	if old == replacement {
		return "", errors.New("old and new are the same, so there is nothing to change")
	}
	t, unlock, err := f.lockForWriting(in.Path)
	if err != nil {
		return "", err
	}
	defer unlock()
	content, err := f.readWhole(t)
	if err != nil {
		return "", err
	}
	if !utf8.ValidString(content) && strings.ContainsFunc(old+replacement, func(r rune) bool { return r > unicode.MaxASCII }) {
		return "", fmt.Errorf("%s is not UTF-8, so old and new may hold only ASCII; for other text, use a command that knows its encoding, since write_file would lose the bytes that read_file cannot show", t)
	}
	text := withLF(content)
	lineAt := func(at int) int { return 1 + strings.Count(text[:at], "\n") }
	first := strings.Index(text, old)
	if first < 0 {
		return "", fmt.Errorf("old does not occur in %s; read the file again, and copy the text with its spaces and tabs", t)
	}
	if next := strings.Index(text[first+1:], old); next >= 0 {
		return "", fmt.Errorf("old occurs more than once in %s, first at lines %d and %d; add the lines around it until it is unique", t, lineAt(first), lineAt(first+1+next))
	}
	start := skipText(content, first)
	end := start + skipText(content[start:], len(old))
	if usesCRLF(content, start) {
		replacement = strings.ReplaceAll(replacement, "\n", "\r\n")
	}
	if err := f.replace(ctx, t, content[:start]+replacement+content[end:]); err != nil {
		return "", err
	}
	return fmt.Sprintf("Edited %s at line %d.", t, lineAt(first)), nil
}

func (f *folder) readWhole(t target) (string, error) {
	if t.info == nil {
		return "", fmt.Errorf("%s does not exist in the workspace; use write_file to make it", t)
	}
	if t.info.Size() > maxFile {
		return "", fmt.Errorf("%s has %d bytes and the limit is %d; change it with a command", t, t.info.Size(), maxFile)
	}
	file, err := f.open(t)
	if err != nil {
		return "", err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxFile+1))
	switch {
	case err != nil:
		return "", fmt.Errorf("read %s: %w", t, cause(err))
	case int64(len(content)) != t.info.Size():
		return "", fmt.Errorf("%s changed while it was being read; try again", t)
	case bytes.IndexByte(content[:min(len(content), sniffSize)], 0) >= 0:
		return "", fmt.Errorf("%s is %w; only UTF-8 text can be edited", t, errBinary)
	}
	return string(content), nil
}

// skipText returns how many bytes of content make n bytes of withLF(content).
func skipText(content string, n int) (offset int) {
	for range n {
		if strings.HasPrefix(content[offset:], "\r\n") {
			offset++
		}
		offset++
	}
	return offset
}

// usesCRLF goes by the line that holds the byte at, or by the one before if
// that has no ending, since a file may mix both kinds.
func usesCRLF(content string, at int) bool {
	end := strings.LastIndexByte(content, '\n')
	if next := strings.IndexByte(content[at:], '\n'); next >= 0 {
		end = at + next
	}
	return end > 0 && content[end-1] == '\r'
}
