package workspace

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff/lcs"
	"golang.org/x/text/encoding"
	utf16 "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/unicode/norm"
)

const bom = "\uFEFF"

// format is how a file stores its text, as far as a byte order mark tells.
type format struct {
	mark string
	// utf16 is nil for a file whose bytes are taken as they are.
	utf16 encoding.Encoding
}

var markedFormats = []format{
	{mark: bom},
	{"\xff\xfe", utf16.UTF16(utf16.LittleEndian, utf16.IgnoreBOM)},
	{"\xfe\xff", utf16.UTF16(utf16.BigEndian, utf16.IgnoreBOM)},
}

func formatOf(content []byte) format {
	for _, f := range markedFormats {
		if bytes.HasPrefix(content, []byte(f.mark)) {
			return f
		}
	}
	return format{}
}

func (f format) encode(text string) ([]byte, error) {
	var err error
	if f.utf16 != nil {
		text, err = f.utf16.NewEncoder().String(text)
	}
	return append([]byte{}, f.mark+text...), err
}

// document is the content of a text file. Its text has the file's own line endings, and
// any bytes that are not UTF-8.
type document struct {
	format
	text string
}

func decode(content []byte, t target) (document, error) {
	doc := document{format: formatOf(content)}
	doc.text = string(content[len(doc.mark):])
	if doc.utf16 != nil {
		// Content that does not come back the same only happens to begin like UTF-16.
		doc.text, _ = doc.utf16.NewDecoder().String(doc.text)
		if again, err := doc.encode(doc.text); err != nil || !bytes.Equal(again, content) {
			return document{}, binaryError(t)
		}
	}
	if strings.Contains(doc.text[:min(len(doc.text), sniffSize)], "\x00") {
		return document{}, binaryError(t)
	}
	return doc, nil
}

func digestOf(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:])
}

// endsLinesWithCR reports whether text has the line endings of classic Mac OS, which
// some spreadsheets still write.
func endsLinesWithCR(text string) bool {
	return strings.Contains(text, "\r") && !strings.Contains(text, "\n")
}

// rewrite returns content in the conventions of the document's text.
func (d document) rewrite(content string, t target) (string, error) {
	if endsLinesWithCR(d.text) {
		text, err := document{text: strings.ReplaceAll(d.text, "\r", "\n")}.rewrite(strings.ReplaceAll(withLF(content), "\r", "\n"), t)
		return strings.ReplaceAll(text, "\n", "\r"), err
	}
	content = strings.TrimPrefix(content, bom)
	ending := "\n"
	if !strings.Contains(d.text, "\n") && strings.Contains(content, "\r\n") {
		ending = "\r\n"
	}
	text, changed := keepLines(d.text, withLF(content), ending, asSeen)
	if !utf8.ValidString(d.text) && !isASCII(changed) {
		return "", fmt.Errorf("%s is not UTF-8, so the lines that change may hold only ASCII, and of lines that differ but look the same none can be moved or removed; "+
			"use edit_file around the other characters, or a command that knows its encoding", t)
	}
	return keepFinalNewline(d.text, text), nil
}

// asSeen returns a line as a model would type it again: without the differences that do
// not show, and with the mark that read_file gives for bytes that are not UTF-8.
func asSeen(line string) string {
	if isASCII(line) {
		return line
	}
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.Is(unicode.Zs, r):
			return ' '
		case unicode.Is(unicode.Cf, r):
			return -1
		}
		return r
	}, norm.NFC.String(strings.ToValidUTF8(line, "\uFFFD")))
}

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII })
}

// cutEnding splits a line into its text and its ending, which may be empty.
func cutEnding(line string) (text, ending string) {
	text, ended := strings.CutSuffix(line, "\n")
	if ended {
		text = strings.TrimSuffix(text, "\r")
	}
	return text, line[len(text):]
}

// keepLines returns after, whose lines end in LF, with the bytes of before for each line
// that has the same key in both. Another line ends like the one whose place it takes, or
// else like the one above, or else with ending. changed is the text of those other lines.
// A line also stays as it is given if its key leaves in doubt which line of before it is.
func keepLines(before, after, ending string, key func(string) string) (text, changed string) {
	// shared has the keys that stand for more than one text.
	keysOf := func(lines []string) (keys []string, shared map[string]bool) {
		texts, shared := map[string]string{}, map[string]bool{}
		for _, line := range lines {
			text, _ := cutEnding(line)
			k := key(text)
			if other, has := texts[k]; has && other != text {
				shared[k] = true
			}
			keys, texts[k] = append(keys, k), text
		}
		return keys, shared
	}
	oldLines, newLines := slices.Collect(strings.Lines(before)), slices.Collect(strings.Lines(after))
	oldKeys, shared := keysOf(oldLines)
	newKeys, inDoubt := keysOf(newLines)
	hunks := lcs.DiffLines(oldKeys, newKeys)

	// The diff misses lines that have moved, and gives up on a file with many changes.
	removed := map[string][]int{}
	for _, hunk := range hunks {
		for i := hunk.Start; i < hunk.End; i++ {
			removed[oldKeys[i]] = append(removed[oldKeys[i]], i)
			if shared[oldKeys[i]] {
				inDoubt[oldKeys[i]] = true
			}
		}
	}
	var out, others strings.Builder
	write := func(n, like int, same bool) {
		line, ended := strings.CutSuffix(newLines[n], "\n")
		same = same && !inDoubt[newKeys[n]]
		if like < len(oldLines) {
			oldText, oldEnding := cutEnding(oldLines[like])
			if ending = cmp.Or(oldEnding, ending); same {
				line = oldText
			}
		}
		if !same {
			others.WriteString(line)
		}
		if out.WriteString(line); ended {
			out.WriteString(ending)
		}
	}
	n := 0
	for _, hunk := range append(hunks, lcs.Diff{Start: len(oldLines), End: len(oldLines), ReplStart: len(newLines), ReplEnd: len(newLines)}) {
		for ; n < hunk.ReplStart; n++ {
			write(n, hunk.Start-(hunk.ReplStart-n), true)
		}
		for ; n < hunk.ReplEnd; n++ {
			if same := removed[newKeys[n]]; len(same) > 0 {
				removed[newKeys[n]] = same[1:]
				write(n, same[0], true)
			} else {
				write(n, max(0, min(hunk.Start+n-hunk.ReplStart, hunk.End-1)), false)
			}
		}
	}
	return out.String(), others.String()
}

// keepFinalNewline ends after with a line ending if, and only if, before has one.
func keepFinalNewline(before, after string) string {
	_, had := cutEnding(before)
	text, has := cutEnding(after)
	switch {
	case before == "" || text == "":
		return after
	case had != "":
		return text + cmp.Or(has, had)
	case strings.HasSuffix(text, "\n"):
		return after // blank lines at the end are meant
	}
	return text
}
