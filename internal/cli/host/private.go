package host

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/steerway/steerway/internal/cli/config"
)

const ignoreFile = ".gitignore"

// ownFiles are what Steerway keeps in a data folder, apart from the demo's scratch files.
var ownFiles = []string{
	databaseFile, databaseFile + "-wal", databaseFile + "-shm", databaseFile + "-journal", databaseFile + "-lock",
	peerFolder, tokenFile, ownerFile, ownerLock, replicaLock, processFolder,
}

// protectedPaths returns what an agent's tools must not reach. That includes the
// default data folder and the user's own config file when they are not in use, or
// not there yet, since the next command may read them.
func protectedPaths(opts Options) []string {
	paths := opts.Folder.private(opts.Workspace)
	if info, err := os.Stat(opts.Config); err == nil && info.Mode().IsRegular() {
		paths = append(paths, opts.Config)
	}
	usual := config.UserPaths()
	for _, file := range config.UserPaths() {
		// With its folder hidden, a missing file needs no placeholder, which another command would read.
		if folder := Folder(filepath.Dir(file)); !folder.contains(opts.Workspace) {
			usual = append(usual, string(folder))
		}
	}
	if folder, err := FolderAt(""); err == nil {
		usual = append(usual, folder.private(opts.Workspace)...)
	}
	for _, path := range usual {
		// A path that this user cannot look at is out of the tools' reach already.
		if _, err := os.Stat(path); (err == nil || errors.Is(err, fs.ErrNotExist)) && !slices.Contains(paths, path) {
			paths = append(paths, path)
		}
	}
	return paths
}

// isProject reports whether the folder holds a person's work besides Steerway's files.
func (f Folder) isProject(workspace string) bool { return f.has(".git") || f.contains(workspace) }

func (f Folder) has(name string) bool {
	_, err := os.Lstat(f.file(name))
	return err == nil
}

// private returns the whole folder or, if it is also a project, only Steerway's files.
func (f Folder) private(workspace string) (paths []string) {
	if !f.isProject(workspace) {
		return []string{string(f)}
	}
	for _, name := range ownFiles {
		// This one is empty, and a placeholder for it would say that the database is out of date.
		if name != replicaLock {
			paths = append(paths, f.file(name))
		}
	}
	return paths
}

// checkTokenIsOwn refuses a project's own file named like the token, which others may
// have read. A server makes its process folder before its token, and 0.1 its database.
func (f Folder) checkTokenIsOwn(workspace string) error {
	if f.isProject(workspace) && f.has(tokenFile) && !f.has(processFolder) && !f.has(databaseFile) {
		return fmt.Errorf("%s is not Steerway's, and a server would take it for its token; move it, or choose another --data", f.file(tokenFile))
	}
	return nil
}

// completeProject makes the protected paths that this server does without, but the next
// may need. While a command runs, a missing one gets a placeholder that would be in the way.
func (f Folder) completeProject() error {
	if err := os.MkdirAll(f.file(peerFolder), 0o700); err != nil {
		return f.unusable(err)
	}
	_, err := f.tokenOrNew()
	return err
}

// contains reports whether dir is the folder or lies in it, under any spelling.
func (f Folder) contains(dir string) bool {
	folder, err := os.Stat(string(f))
	if err == nil {
		dir, err = filepath.Abs(dir)
	}
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	for last := ""; err == nil && dir != last; last, dir = dir, filepath.Dir(dir) {
		if info, err := os.Stat(dir); err == nil && os.SameFile(info, folder) {
			return true
		}
	}
	return false
}

// ignoreInGit keeps the token and the sessions out of a commit. A folder that is
// also the user's gets a line for each of Steerway's files, below any that it has.
func (f Folder) ignoreInGit(workspace string) error {
	entries, err := os.ReadDir(string(f))
	if err != nil {
		return err
	}
	wanted := []string{"*"}
	if f.contains(workspace) || slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		return entry.Name() != demoFolder && !strings.HasPrefix(entry.Name(), databaseFile) && !slices.Contains(ownFiles, entry.Name())
	}) {
		wanted = []string{"/" + databaseFile + "*"}
		for _, name := range ownFiles {
			if !strings.HasPrefix(name, databaseFile) {
				wanted = append(wanted, "/"+name)
			}
		}
	}
	if info, err := os.Lstat(f.file(ignoreFile)); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a plain file, so git does not read it", f.file(ignoreFile))
	}
	present, err := os.ReadFile(f.file(ignoreFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	text, lineEnd := string(present), "\n"
	lines := strings.Split(strings.ReplaceAll(text, "\r\n", "\n"), "\n")
	wanted = slices.DeleteFunc(wanted, func(line string) bool { return slices.Contains(lines, line) })
	if len(wanted) == 0 || slices.Contains(lines, "*") {
		return nil
	}
	if strings.Contains(text, "\r\n") {
		lineEnd = "\r\n"
	}
	added := "# Steerway's sessions and token" + lineEnd + strings.Join(wanted, lineEnd) + lineEnd
	if text != "" && !strings.HasSuffix(text, "\n") {
		added = lineEnd + added
	}
	file, err := os.OpenFile(f.file(ignoreFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644) //nolint:gosec // it is no secret
	if err != nil {
		return err
	}
	_, err = file.WriteString(added)
	return errors.Join(err, file.Close())
}
