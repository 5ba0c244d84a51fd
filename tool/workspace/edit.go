package workspace

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

const editDescription = "Replace one piece of a text file of the workspace. The piece must occur exactly once. The file keeps its line endings."

type editInput struct {
	Path string `json:"path" jsonschema:"The file, relative to the workspace."`
	Old  string `json:"old" jsonschema:"The text to replace, exactly as in the file, with enough around it to be unique."`
	New  string `json:"new" jsonschema:"The text to put in its place."`
}

func (in editInput) whyAsk(f *folder) string { return f.whyAskToWrite(in.Path) }

func editFile(ctx context.Context, f *folder, in editInput) (string, error) {
	old, replacement := withLF(in.Old), withLF(in.New)
	if old == "" {
		return "", errors.New("old is empty; give the text to replace, or use write_file for a whole file")
	}
	if old == replacement {
		return "", errors.New("old and new are the same, so there is nothing to change")
	}
	c, err := f.beginChange(in.Path)
	if err != nil {
		return "", err
	}
	defer c.unlock()
	if c.info == nil {
		return "", f.missingError(in.Path, c.path, "use write_file to make it")
	}
	content, crOnly := c.before.text, endsLinesWithCR(c.before.text)
	if !utf8.ValidString(content) && !isASCII(old+replacement) {
		return "", fmt.Errorf("%s is not UTF-8, so old and new may hold only ASCII; for other text, use a command that knows its encoding", c)
	}
	if crOnly {
		content, old, replacement = strings.ReplaceAll(content, "\r", "\n"), strings.ReplaceAll(old, "\r", "\n"), strings.ReplaceAll(replacement, "\r", "\n")
	}
	text := withLF(content)
	lineAt := func(at int) int { return 1 + strings.Count(text[:at], "\n") }
	first := strings.Index(text, old)
	switch {
	case first < 0 && strings.Contains(asSeen(text), asSeen(old)):
		return "", fmt.Errorf("old differs from the text of %s in characters that look the same, such as a no-break space or a combining accent; give a shorter piece without them, or use write_file", c)
	case first < 0:
		return "", fmt.Errorf("old does not occur in %s; read the file again, and copy the text with its spaces and tabs", c)
	}
	if next := strings.Index(text[first+1:], old); next >= 0 {
		return "", fmt.Errorf("old occurs more than once in %s, first at lines %d and %d; add the lines around it until it is unique", c, lineAt(first), lineAt(first+1+next))
	}
	edited := splice(content, first, old, replacement)
	if crOnly {
		edited = strings.ReplaceAll(edited, "\n", "\r")
	}
	if _, err := c.commit(ctx, document{c.before.format, edited}); err != nil {
		return "", err
	}
	return fmt.Sprintf("Edited %s at line %d.", c, lineAt(first)), nil
}

// splice replaces old, which is at that offset of withLF(content), and keeps the line
// endings of content.
func splice(content string, at int, old, replacement string) string {
	start := skipText(content, at)
	end := start + skipText(content[start:], len(old))
	ending := "\n"
	if usesCRLF(content, start) {
		ending = "\r\n"
	}
	piece, _ := keepLines(content[start:end], replacement, ending, func(line string) string { return line })
	edited := content[:start] + piece + content[end:]
	// An edit that changes nothing but the final newline means to change it.
	if strings.TrimSuffix(old, "\n") == strings.TrimSuffix(replacement, "\n") {
		return edited
	}
	return keepFinalNewline(content, edited)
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
