package workspace

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"slices"
)

const searchDescription = "Find the lines of text files that match a regular expression, as path:line:text. " +
	"Passes over binary files and links, and over .git, node_modules, Python virtual environments and caches unless the path names them."

const (
	maxPattern = 1024 // bytes
	maxDepth   = 64   // folders below the one that is searched
	maxExcerpt = 240  // bytes that are shown of a matching line
)

type searchInput struct {
	Pattern string `json:"pattern" jsonschema:"A regular expression in RE2 syntax. Begin it with (?i) to ignore letter case."`
	Path    string `json:"path,omitempty" jsonschema:"The file or folder to search, relative to the workspace. The default is all of it."`
}

type search struct {
	folder  *folder
	pattern *regexp.Regexp
	out     result
	// gaps counts what could not be searched in full, and firstGap says why.
	gaps     int
	firstGap error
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
		err = s.inFolder(ctx, t, 0)
	} else {
		err = s.inFile(ctx, t)
	}
	switch {
	case errors.Is(err, errFull):
		s.out.remark("The matches were cut. For the rest, search a smaller path or with a narrower pattern.")
	case err != nil:
		return s.out.String(), err
	case s.out.String() == "":
		s.out.remark("No matches.")
	}
	if s.gaps > 0 {
		s.out.remark("Files or folders not searched in full: %d. The first: %v.", s.gaps, s.firstGap)
	}
	return s.out.finish(), nil
}

func (s *search) inFolder(ctx context.Context, dir target, depth int) error {
	if depth > maxDepth {
		return fmt.Errorf("%s is more than %d folders deep; give it as the path", dir, maxDepth)
	}
	return s.folder.walk(ctx, dir, "", func(entry target) error {
		var err error
		switch name := entry.info.Name(); {
		case name == ".git" || name == "node_modules":
		case entry.info.IsDir() && s.isGenerated(entry):
		case entry.info.IsDir():
			err = s.inFolder(ctx, entry, depth+1)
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

// isGenerated knows a folder by the mark that its maker leaves, as its name can
// be anything. Its matches would fill the result ahead of the project's own.
func (s *search) isGenerated(dir target) bool {
	return slices.ContainsFunc([]string{"pyvenv.cfg", "CACHEDIR.TAG"}, func(mark string) bool {
		_, err := s.folder.root.Lstat(filepath.Join(dir.path, mark))
		return err == nil
	})
}

func (s *search) inFile(ctx context.Context, t target) error {
	file, err := s.folder.openText(t)
	if err != nil {
		return err
	}
	defer file.Close()
	sawLong := false
	for {
		line, err := file.next(ctx)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("read %s: %w", t, cause(err))
		}
		if file.long && !sawLong {
			sawLong = true
			s.gap(fmt.Errorf("only the first %d KiB of line %d of %s were searched", maxLine>>10, file.number, t))
		}
		line = bytes.TrimRight(line, "\r\n")
		if match := s.pattern.FindIndex(line); match != nil {
			if err := s.out.add(fmt.Sprintf("%s:%d:%s\n", t, file.number, excerpt(line, match[0]))); err != nil {
				return err
			}
			if !file.isUTF8(line) {
				s.out.garbled = &t
			}
		}
	}
}

func (s *search) gap(why error) {
	if s.gaps++; s.gaps == 1 {
		s.firstGap = why
	}
}

// excerpt shortens a line to the part around the byte at.
func excerpt(line []byte, at int) string {
	if len(line) <= maxExcerpt {
		return string(line)
	}
	start := max(0, at-maxExcerpt/4)
	end := min(len(line), start+maxExcerpt)
	text := string(bytes.ToValidUTF8(line[start:end], nil))
	if start > 0 {
		text = "…" + text
	}
	if end < len(line) {
		text += "…"
	}
	return text
}
