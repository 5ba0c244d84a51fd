package workspace

import (
	"context"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"
)

var plainPunctuation = strings.NewReplacer("‘", "'", "’", "'", "“", `"`, "”", `"`, "‐", "-", "–", "-", "—", "-")

// asTyped is the same for names that a person would type alike.
func asTyped(name string) string {
	// A model may copy the escapes of a quoted name as they stand.
	if unescaped, err := strconv.Unquote(`"` + name + `"`); err == nil {
		name = unescaped
	}
	return strings.ToLower(strings.TrimSpace(plainPunctuation.Replace(norm.NFKC.String(asSeen(name)))))
}

// nearMatch returns an existing path that differs from path, which is missing, only in
// letter case, Unicode normalisation, or the kind of its spaces, quotes and dashes.
func (f *folder) nearMatch(path string) string {
	found := "."
	for name := range strings.SplitSeq(path, string(filepath.Separator)) {
		if _, err := f.root.Lstat(filepath.Join(found, name)); err == nil {
			found = filepath.Join(found, name)
			continue
		}
		dir, err := f.root.Stat(found)
		if err != nil || !dir.IsDir() || f.protected.has(dir) {
			return ""
		}
		// A folder that cannot be listed has no match to offer.
		names, _ := f.page(context.Background(), target{found, dir}, "")
		typed, match := asTyped(name), ""
		for _, other := range names {
			if asTyped(other) == typed && (match == "" || asSeen(other) == asSeen(name)) {
				match = other
			}
		}
		if match == "" {
			return ""
		}
		found = filepath.Join(found, match)
	}
	if at, err := locate(filepath.Join(f.real, found)); err != nil || found == path {
		return ""
	} else if reserved, _ := f.reserves(at); reserved {
		return ""
	}
	return found
}

// missingError offers a near match, or else the advice.
func (f *folder) missingError(name, path, advice string) error {
	if near := f.nearMatch(path); near != "" {
		advice = "did you mean " + quoteName(near) + "?"
	}
	return fmt.Errorf("%q does not exist in the workspace; %s", name, advice)
}

// quoteName writes a path as a JSON string in ASCII, so that a model can see and copy
// the characters that set it apart.
func quoteName(path string) string {
	var quoted strings.Builder
	for _, r := range filepath.ToSlash(path) {
		switch {
		case r == '"' || r == '\\':
			quoted.WriteString(`\` + string(r))
		case r < ' ' || r > '~' && r <= 0xFFFF:
			fmt.Fprintf(&quoted, `\u%04x`, r)
		default:
			quoted.WriteRune(r)
		}
	}
	return `"` + quoted.String() + `"`
}

// plainName returns a name as the most forgiving file system takes it: without letter
// case, characters that do not show, a stream's name, or dots and spaces at its end.
func plainName(name string) string {
	name, _, _ = strings.Cut(name, ":")
	return strings.TrimRight(strings.ToLower(norm.NFKC.String(asSeen(name))), ". ")
}

// folded is the same for paths that some file system takes for the same.
func folded(path string) string { return strings.ToLower(norm.NFC.String(path)) }

func sameName(a, b string) bool { return folded(a) == folded(b) }

// within returns the rest of path below dir, which is empty for dir itself. It ignores
// letter case, as some file systems do.
func within(path, dir string) (rest string, ok bool) {
	const separator = string(filepath.Separator)
	names, prefix := strings.Split(path, separator), strings.Split(strings.TrimSuffix(dir, separator), separator)
	if len(names) < len(prefix) || !sameName(strings.Join(names[:len(prefix)], separator), strings.Join(prefix, separator)) {
		return "", false
	}
	return filepath.Join(names[len(prefix):]...), true
}
