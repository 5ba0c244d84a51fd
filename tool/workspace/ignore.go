package workspace

import (
	"path/filepath"
	"slices"

	"github.com/git-pkgs/gitignore"
)

// ignoreRules say which entries of one folder are left out of listings and searches.
type ignoreRules struct {
	folder *folder
	// dir is that folder, and top the one that the patterns are relative to. Both are
	// absolute and free of links.
	dir, top string
	// matcher is nil if nothing is left out. It is shared with the folders below, each of
	// which adds patterns that apply only to itself.
	matcher *gitignore.Matcher
}

// ignoreRulesFor returns the rules of a folder that a model named. To name a folder that
// is ignored, or whose every entry is, lifts the rules, and so does all.
func (f *folder) ignoreRulesFor(named target, all bool) ignoreRules {
	dir := filepath.Join(f.real, named.path)
	if real, err := filepath.EvalSymlinks(dir); err == nil {
		dir = real
	}
	if all {
		return ignoreRules{folder: f, dir: dir}
	}
	folders := slices.Collect(upwards(dir))
	top := slices.IndexFunc(folders, isWorktree)
	if top < 0 {
		top = max(0, slices.Index(folders, f.real))
	}
	rules := f.newIgnoreRules(folders[top])
	for _, below := range slices.Backward(folders[:top]) {
		// A repository around the workspace, such as one of dotfiles, may ignore all of it.
		if below == f.real && rules.matches(below, true) {
			rules = f.newIgnoreRules(below)
		} else {
			rules = rules.in(below)
		}
	}
	// Only a pattern for all entries matches the name "\x00".
	if dir != f.real && rules.matches(filepath.Join(dir, "\x00"), false) {
		rules.matcher = nil
	}
	return rules
}

func (f *folder) newIgnoreRules(top string) ignoreRules {
	rules := ignoreRules{folder: f, dir: top, top: top, matcher: gitignore.New("")}
	for _, path := range f.readGitConfig(top).excludes {
		rules.matcher.AddPatterns([]byte(f.readSettings(path)), "")
	}
	return rules.in(top)
}

// enter returns the rules of a folder that is an entry of this one. A repository within
// another has only its own.
func (r ignoreRules) enter(entry target) ignoreRules {
	dir := filepath.Join(r.dir, entry.info.Name())
	if r.matcher != nil && isWorktree(dir) {
		return r.folder.newIgnoreRules(dir)
	}
	return r.in(dir)
}

func (r ignoreRules) in(dir string) ignoreRules {
	if r.dir = dir; r.matcher == nil {
		return r
	}
	scope, _ := within(dir, r.top)
	for _, name := range []string{".gitignore", ".ignore"} {
		r.matcher.AddPatterns([]byte(r.folder.readSettings(filepath.Join(dir, name))), filepath.ToSlash(scope))
	}
	return r
}

func (r ignoreRules) ignores(entry target) bool {
	return r.matches(filepath.Join(r.dir, entry.info.Name()), entry.info.IsDir())
}

func (r ignoreRules) matches(path string, isDir bool) bool {
	relative, _ := within(path, r.top)
	return r.matcher != nil && r.matcher.MatchPath(filepath.ToSlash(relative), isDir)
}
