package workspace

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"regexp/syntax"
	"slices"
	"unicode"
)

const searchDescription = "Find the lines of text files that match a regular expression, as path:line:text. A match cannot span lines. " +
	"Passes over binary files and links, and over what git ignores, files that usually hold secrets, .git, node_modules, Python virtual environments and caches unless the path names them."

const (
	maxPattern = 1024 // bytes
	maxDepth   = 64   // folders below the one that is searched
	maxExcerpt = 240  // bytes that are shown of a matching line
)

type searchInput struct {
	Pattern string `json:"pattern" jsonschema:"A regular expression in RE2 syntax. Begin it with (?i) to ignore letter case."`
	Path    string `json:"path,omitempty" jsonschema:"The file or folder to search, relative to the workspace. The default is all of it."`
	Ignored bool   `json:"ignored,omitempty" jsonschema:"Also search what git ignores."`
}

func (in searchInput) whyAsk(f *folder) string { return f.whyAskToRead(in.Path) }

type search struct {
	folder  *folder
	pattern *regexp.Regexp
	out     result
	// gaps counts what could not be searched in full, and firstGap says why.
	gaps     int
	firstGap error
	// ignored and secret count what was left out for each reason.
	ignored, secret int
}

func searchFiles(ctx context.Context, f *folder, in searchInput) (string, error) {
	if in.Pattern == "" || len(in.Pattern) > maxPattern {
		return "", fmt.Errorf("the pattern has %d bytes; give one of 1 to %d", len(in.Pattern), maxPattern)
	}
	pattern, err := regexp.Compile(in.Pattern)
	if err != nil {
		return "", fmt.Errorf("%w; use RE2 syntax, with a backslash before punctuation that is meant literally", err)
	}
	t, err := f.find(in.Path)
	if err != nil {
		return "", err
	}
	s := search{folder: f, pattern: pattern}
	if t.info.IsDir() {
		err = s.inFolder(ctx, t, f.ignoreRulesFor(t, in.Ignored), 0)
	} else if err = f.checkApproved(f.whyAskToRead(in.Path)); err == nil {
		err = s.inFile(ctx, t)
	}
	switch {
	case errors.Is(err, errFull):
		s.out.remark("The matches were cut. For the rest, search a smaller path or with a narrower pattern.")
	case err != nil:
		return s.out.String(), err
	case s.out.String() == "":
		s.out.remark("No matches.")
		if s.ignored > 0 {
			s.out.remark("Files or folders that git ignores: %d. To search them, name one or set ignored.", s.ignored)
		}
	}
	if parsed, err := syntax.Parse(in.Pattern, syntax.Perl); err == nil && expectsLineEnding(parsed) {
		s.out.remark("Each line was searched alone and without its ending, so text that spans lines was not found. Search for one of its lines, with $ for the end.")
	}
	if s.secret > 0 {
		s.out.remark("Files not searched because they usually hold secrets: %d.", s.secret)
	}
	if s.gaps > 0 {
		s.out.remark("Files or folders not searched in full: %d. The first: %v.", s.gaps, s.firstGap)
	}
	return s.out.finish(), nil
}

// expectsLineEnding reports whether a pattern was written to match the end of a line or to go
// past it, as with \n, [\r\n], [\s\S] or (?s).
func expectsLineEnding(re *syntax.Regexp) bool {
	isEnding := func(r rune) bool { return r == '\n' || r == '\r' }
	switch re.Op {
	case syntax.OpAnyChar:
		return true
	case syntax.OpLiteral:
		return slices.ContainsFunc(re.Rune, isEnding)
	case syntax.OpCharClass:
		return slices.Equal(re.Rune, []rune{0, unicode.MaxRune}) || !slices.ContainsFunc(re.Rune, func(r rune) bool { return !isEnding(r) })
	default:
		return slices.ContainsFunc(re.Sub, expectsLineEnding)
	}
}

func (s *search) inFolder(ctx context.Context, dir target, rules ignoreRules, depth int) error {
	if depth > maxDepth {
		return fmt.Errorf("%s is more than %d folders deep; give it as the path", dir, maxDepth)
	}
	return s.folder.walk(ctx, dir, "", func(entry target) error {
		var err error
		switch name := entry.info.Name(); {
		case name == ".git" || name == "node_modules":
		case entry.info.IsDir() && s.folder.isGenerated(entry.path):
		case rules.ignores(entry):
			s.ignored++
		case entry.info.IsDir():
			err = s.inFolder(ctx, entry, rules.enter(entry), depth+1)
		case entry.info.Mode().IsRegular() && s.folder.secretName(entry.path, filepath.Join(rules.dir, name), entry.info) != "":
			s.secret++
		case entry.info.Mode().IsRegular():
			err = s.inFile(ctx, entry)
		}
		if errors.Is(err, errFull) || ctx.Err() != nil {
			return err
		}
		if err != nil && !errors.Is(err, errBinary) {
			s.gap(err)
		}
		return nil
	})
}

// generatedMarks are the files that mark a Python virtual environment and a cache.
var generatedMarks = []string{"pyvenv.cfg", "CACHEDIR.TAG"}

// isGenerated knows a folder by the mark that its maker leaves, as its name can
// be anything. Its matches would fill the result ahead of the project's own.
func (f *folder) isGenerated(dir string) bool {
	return slices.ContainsFunc(generatedMarks, func(mark string) bool {
		_, err := f.root.Lstat(filepath.Join(dir, mark))
		return err == nil
	})
}

func (s *search) inFile(ctx context.Context, t target) error {
	file, err := s.folder.openText(t, false)
	if err != nil {
		return err
	}
	defer file.Close()
	for {
		line, err := file.next(ctx)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = s.inLine(ctx, t, file, line)
		}
		if err != nil {
			return fmt.Errorf("read %s: %w", t, cause(err))
		}
	}
}

// inLine searches the line that file has just read.
func (s *search) inLine(ctx context.Context, t target, file *textFile, line []byte) error {
	var match []int
	length := int64(len(bytes.TrimRight(line, "\r\n")))
	if line != nil {
		match = s.pattern.FindIndex(line[:length])
	} else {
		tail, from, err := file.part(file.end-2, 2)
		if err != nil {
			return err
		}
		length = from + int64(len(bytes.TrimRight(tail, "\r\n"))) - file.start
		long := &stoppableReader{ctx: ctx, reader: io.NewSectionReader(file.text, file.start, length)}
		if match = s.pattern.FindReaderIndex(bufio.NewReader(long)); long.err != nil {
			return long.err
		}
	}
	if match == nil {
		return nil
	}
	var skip int64
	if length > maxExcerpt {
		skip = int64(max(0, match[0]-maxExcerpt/4))
	}
	part, _, err := file.part(file.start+skip, int(min(maxExcerpt, length-skip)))
	if err != nil {
		return err
	}
	text := string(part)
	if skip > 0 {
		text = "…" + text
	}
	if skip+maxExcerpt < length {
		text += "…"
	}
	if length > maxResult {
		text += fmt.Sprintf(" [column %d]", match[0]+1)
	}
	if err := s.out.add(fmt.Sprintf("%s:%d:%s\n", t, file.number, text)); err != nil {
		return err
	}
	s.out.noteEncoding(t, part)
	return nil
}

// stoppableReader ends with its context, and keeps the error that a regular
// expression would take for the end of the text.
type stoppableReader struct {
	ctx    context.Context
	reader io.Reader
	err    error
}

func (r *stoppableReader) Read(p []byte) (int, error) {
	if r.err = r.ctx.Err(); r.err != nil {
		return 0, r.err
	}
	n, err := r.reader.Read(p)
	if !errors.Is(err, io.EOF) {
		r.err = err
	}
	return n, err
}

func (s *search) gap(why error) {
	if s.gaps++; s.gaps == 1 {
		s.firstGap = why
	}
}
