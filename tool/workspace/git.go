package workspace

import (
	"cmp"
	"io"
	"iter"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/go-git/gcfg/v2"
)

// Git's files are read here without running git, which the server may not have even
// though the people who use the workspace do.

const (
	maxSettings = 1 << 20 // bytes of a config or ignore file that are read
	maxConfigs  = 64      // config files of one repository, with those that they include
)

// upwards yields an absolute path and then each folder above it.
func upwards(path string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for yield(path) && filepath.Dir(path) != path {
			path = filepath.Dir(path)
		}
	}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func isWorktree(dir string) bool { return exists(filepath.Join(dir, ".git")) }

// belongsToGit reports whether a file is .git, or lies in a repository's folder under any
// name, or would complete one. Git obeys the config of every folder that has the shape of
// a repository, as soon as it is run there.
func (f *folder) belongsToGit(real string, names []string) bool {
	for _, name := range names {
		path, _ := within(name, f.real)
		for part := range strings.SplitSeq(filepath.ToSlash(path), "/") {
			if plain := plainName(part); plain == ".git" || plain == "git~1" {
				return true
			}
		}
	}
	for path := range upwards(real) {
		dir := filepath.Dir(path)
		has := func(name string) bool {
			return strings.EqualFold(plainName(filepath.Base(path)), name) || exists(filepath.Join(dir, name))
		}
		if has("HEAD") && (has("commondir") || has("objects") && has("refs")) {
			return true
		}
		// People keep worktrees inside the folder of a bare repository.
		if isWorktree(dir) {
			break
		}
	}
	return false
}

// isUsedByGit reports whether a file is a hook or a config file of a repository around it.
func (f *folder) isUsedByGit(real string, names []string) bool {
	var worktrees []string
	for dir := range upwards(filepath.Dir(real)) {
		if isWorktree(dir) {
			worktrees = append(worktrees, dir)
		}
	}
	if worktrees == nil {
		worktrees = []string{f.real} // the user's own config still applies
	}
	info, _ := os.Stat(real)
	for _, worktree := range worktrees {
		config := f.readGitConfig(worktree)
		used := slices.Concat(config.files, config.programs)
		for _, dir := range config.hooks {
			at, err := locate(dir)
			if err != nil {
				continue
			}
			// A hooks path such as "." does not make a hook of every file of the project.
			_, holdsProject := within(worktree, at.path())
			for _, name := range names {
				if rest, ok := within(name, at.path()); ok && (!holdsProject || !strings.ContainsAny(rest, `./\`)) {
					return true
				}
			}
			hooks, _ := os.ReadDir(dir) // they may be links to scripts of the project
			for _, hook := range hooks {
				if !holdsProject || !strings.Contains(hook.Name(), ".") {
					used = append(used, filepath.Join(dir, hook.Name()))
				}
			}
		}
		for _, path := range used {
			if at, err := locate(path); err == nil && sameName(at.path(), real) {
				return true
			}
			if other, err := os.Stat(path); err == nil && info != nil && os.SameFile(info, other) {
				return true
			}
		}
	}
	return false
}

// gitConfig holds the absolute paths that a repository's settings name. The condition of
// an include is taken to hold, since it may tomorrow.
type gitConfig struct {
	// files are the config files, whether or not they exist.
	files []string
	// hooks are folders of hooks, and programs what git runs besides.
	hooks, programs []string
	// excludes are the ignore files outside the worktree, weakest first.
	excludes []string
}

// gitSection finds the start of each section. They are parsed one by one, so that an
// alias that the parser rejects does not hide the settings after it.
var gitSection = regexp.MustCompile(`(?m)^[ \t]*\[[A-Za-z][^\]\n]*\]`)

// programKeys are the settings whose value is a command.
var programKeys = []string{"fsmonitor", "sshcommand", "editor", "pager", "askpass", "external", "textconv", "command", "driver", "clean", "smudge", "process", "program", "helper"}

func (f *folder) readGitConfig(worktree string) gitConfig {
	home, _ := os.UserHomeDir()
	resolve := func(dir, path string) string {
		if rest, ok := strings.CutPrefix(path, "~/"); ok {
			return filepath.Join(home, rest)
		}
		if filepath.IsAbs(path) {
			return filepath.Clean(path)
		}
		return filepath.Join(dir, path)
	}
	gitDir := filepath.Join(worktree, ".git")
	if path, ok := strings.CutPrefix(f.readSettings(gitDir), "gitdir:"); ok {
		gitDir = resolve(worktree, strings.TrimSpace(path))
	}
	common := resolve(gitDir, strings.TrimSpace(f.readSettings(filepath.Join(gitDir, "commondir"))))
	userDir := filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config")), "git")
	config := gitConfig{hooks: []string{filepath.Join(common, "hooks")}, excludes: []string{filepath.Join(userDir, "ignore"), filepath.Join(common, "info", "exclude")}}

	var read func(path string)
	read = func(path string) {
		if !filepath.IsAbs(path) || len(config.files) == maxConfigs || slices.Contains(config.files, path) {
			return
		}
		config.files = append(config.files, path)
		text := gitSection.ReplaceAllString(withLF(strings.TrimPrefix(f.readSettings(path), bom)), "\x00$0\n")
		for section := range strings.SplitSeq(text, "\x00") {
			_ = gcfg.ReadWithCallback(strings.NewReader(section), func(section, _, key, value string, _ bool) error {
				key = strings.ToLower(key)
				switch setting := strings.ToLower(section) + "." + key; {
				case value == "":
				case setting == "include.path" || setting == "includeif.path":
					read(resolve(filepath.Dir(path), value))
				case setting == "core.hookspath":
					config.hooks = append(config.hooks, resolve(worktree, value))
				case setting == "core.excludesfile":
					config.excludes[0] = resolve(worktree, value)
				case slices.Contains(programKeys, key):
					for word := range strings.FieldsSeq(value) {
						config.programs = append(config.programs, resolve(worktree, strings.Trim(word, `!"'`)))
					}
				}
				return nil
			})
		}
	}
	read(cmp.Or(os.Getenv("GIT_CONFIG_SYSTEM"), "/etc/gitconfig"))
	read(filepath.Join(userDir, "config"))
	read(cmp.Or(os.Getenv("GIT_CONFIG_GLOBAL"), filepath.Join(home, ".gitconfig")))
	read(filepath.Join(common, "config"))
	read(filepath.Join(gitDir, "config.worktree"))
	return config
}

// readSettings returns the text of one of git's files. Like git, it takes a file that it
// cannot read as empty.
func (f *folder) readSettings(path string) string {
	if info, err := os.Stat(path); err != nil || !filepath.IsAbs(path) || !info.Mode().IsRegular() || f.protected.has(info) {
		return ""
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return ""
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, maxSettings))
	return string(text)
}
