package process

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// stage is where a scratch file system is mounted while the namespace is set up.
// The folder's own content is then mounted on top again.
const stage = "/sys"

// hide covers each target with a mount in this process's mount namespace.
func hide(targets, steps []string, confined *confinement) error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return fmt.Errorf("keep mounts private: %w", err)
	}
	var covers []*cover
	slices.Sort(targets)
	for _, target := range targets {
		if !slices.ContainsFunc(covers, func(c *cover) bool { return within(target, c.path) }) {
			covers = append(covers, &cover{path: target})
		}
	}
	confined.release = func() {
		for _, c := range covers {
			c.release()
		}
	}
	confined.renew = func() error {
		for _, c := range covers {
			if err := c.renew(); err != nil {
				return fmt.Errorf("cover %s: %w", c.path, err)
			}
		}
		return nil
	}
	for _, c := range covers {
		c.reserve()
	}
	err := onStage(func() error {
		return errors.Join(pin(steps), ignoreInGit(targets), ownSSHConfig())
	})
	if err != nil {
		return err
	}
	return confined.renew()
}

func onStage(work func() error) error {
	original, err := unix.OpenTree(unix.AT_FDCWD, stage, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE)
	if err != nil {
		return fmt.Errorf("copy the mount of %s: %w", stage, err)
	}
	defer unix.Close(original)
	if err := unix.Mount("tmpfs", stage, "tmpfs", 0, "mode=700"); err != nil {
		return fmt.Errorf("mount on %s: %w", stage, err)
	}
	return errors.Join(work(), unix.MoveMount(original, "", unix.AT_FDCWD, stage, unix.MOVE_MOUNT_F_EMPTY_PATH))
}

// pin keeps folders and links from being renamed or removed, which would leave a
// protected path uncovered for the next program. Linux refuses that for whatever
// is a mount point anywhere in the namespace. The mounts are made in a hidden copy
// of the tree, since in the real one no file could be renamed or linked across them.
func pin(steps []string) error {
	const root, folder, file = stage + "/root", stage + "/folder", stage + "/file"
	if err := errors.Join(os.Mkdir(root, 0o700), os.Mkdir(folder, 0o700), os.WriteFile(file, nil, 0o600)); err != nil {
		return err
	}
	if err := unix.Mount("/", root, "", unix.MS_BIND|unix.MS_REC, ""); err != nil {
		return fmt.Errorf("copy the mounts: %w", err)
	}
	slices.Sort(steps)
	// A folder comes after what it holds, which its mount hides.
	for _, step := range slices.Backward(slices.Compact(steps)) {
		info, err := os.Lstat(root + step)
		if err != nil {
			continue // the program cannot reach it either
		}
		source := file
		if info.IsDir() {
			source = folder
		}
		if err := bind(source, root+step); err != nil {
			return fmt.Errorf("pin %s: %w", step, err)
		}
	}
	return nil
}

// bind mounts source on target, and does not follow a link at target.
func bind(source, target string) error {
	tree, err := unix.OpenTree(unix.AT_FDCWD, source, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC)
	if err != nil {
		return err
	}
	defer unix.Close(tree)
	return unix.MoveMount(tree, "", unix.AT_FDCWD, target, unix.MOVE_MOUNT_F_EMPTY_PATH)
}

// overlay shows content in place of a file. It is read-only, since a write would be lost.
func overlay(path string, content []byte) error {
	file, err := os.CreateTemp(stage, "")
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	if err := unix.Mount(file.Name(), path, "", unix.MS_BIND, ""); err != nil {
		return fmt.Errorf("mount on %s: %w", path, err)
	}
	return unix.Mount("", path, "", unix.MS_REMOUNT|unix.MS_BIND|unix.MS_RDONLY, "")
}

// ignoreInGit adds protected files to the exclusions of the repository that holds
// them, as the program sees it. Otherwise "git add ." would fail on them.
func ignoreInGit(targets []string) error {
	escape := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, " ", `\ `, "\n", "?")
	patterns := map[string]string{}
	for _, target := range targets {
		if info, err := os.Stat(target); err != nil || info.IsDir() {
			continue // git passes over a folder that looks empty
		}
		for _, folder := range foldersAbove(target) {
			patterns[folder] += "\n" + escape.Replace(strings.TrimPrefix(target, folder))
		}
	}
	for folder, more := range patterns {
		path := filepath.Join(gitFolder(folder), "info/exclude")
		// A link there could lead to a protected file, which must not be copied.
		if target, _ := route(path); target != path {
			continue
		}
		if content, ok := smallFile(path); ok && !slices.ContainsFunc(targets, func(target string) bool { return within(path, target) }) {
			if err := overlay(path, []byte(content+more+"\n")); err != nil {
				return err
			}
		}
	}
	return nil
}

// gitFolder is where the repository that is checked out in folder keeps its exclusions.
// A submodule has a file that leads there, and a linked worktree two.
func gitFolder(folder string) string {
	follow := func(from, pointer string) string {
		if pointer = strings.TrimSpace(pointer); filepath.IsAbs(pointer) {
			return pointer
		}
		return filepath.Join(from, pointer)
	}
	path := filepath.Join(folder, ".git")
	if pointer, ok := smallFile(path); ok {
		path = follow(folder, strings.TrimPrefix(pointer, "gitdir:"))
	}
	if pointer, ok := smallFile(filepath.Join(path, "commondir")); ok {
		path = follow(path, pointer)
	}
	return path
}

// smallFile reads a regular file of at most 1 MiB.
func smallFile(path string) (content string, ok bool) {
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() || info.Size() > 1<<20 {
		return "", false
	}
	data, err := os.ReadFile(path)
	return string(data), err == nil
}

// ownSSHConfig replaces the files that the system's ssh_config includes with the
// user's own copies. In a user namespace root's files seem to belong to nobody,
// and ssh refuses to start on such a file.
func ownSSHConfig() error {
	if os.Geteuid() == 0 {
		return nil
	}
	paths, _ := filepath.Glob("/etc/ssh/ssh_config.d/*.conf") // the pattern is well formed
	for _, path := range append(paths, "/etc/crypto-policies/back-ends/openssh.config") {
		if content, err := os.ReadFile(path); err == nil {
			if err := overlay(path, content); err != nil {
				return err
			}
		}
	}
	return nil
}

// cover is the mount over one protected path. A folder then looks empty and is
// read-only, and a file cannot be opened. A file that looked empty could be
// committed or copied that way.
type cover struct {
	path string
	// mounted is what the path shows while the mount is in place.
	mounted fs.FileInfo
	// placeholder is what reserve made, if the path did not exist.
	placeholder fs.FileInfo
}

// reserve makes an empty placeholder at a missing path, since a mount needs
// something to cover: a file if the name has an extension, and else a folder.
// Where that fails, the program cannot create the path either.
func (c *cover) reserve() {
	if _, err := os.Lstat(c.path); !errors.Is(err, fs.ErrNotExist) || os.MkdirAll(filepath.Dir(c.path), 0o700) != nil {
		return
	}
	var err error
	if strings.Contains(filepath.Base(c.path)[1:], ".") {
		err = unix.Mknod(c.path, unix.S_IFREG|0o600, 0)
	} else {
		err = os.Mkdir(c.path, 0o700)
	}
	if err == nil {
		c.placeholder, _ = os.Lstat(c.path) // nil if it has gone again
	}
}

// renew mounts the cover unless it is in place. Linux drops the mount when a
// process outside the namespace replaces or removes the path.
func (c *cover) renew() (err error) {
	// A mount fails if the path is replaced at that moment.
	for range 3 {
		if err = c.mount(); err == nil {
			break
		}
	}
	return err
}

func (c *cover) mount() error {
	c.reserve()
	info, err := os.Stat(c.path)
	switch {
	case err != nil:
		return nil // the program cannot reach it either
	case os.SameFile(info, c.mounted):
		return nil
	case info.IsDir():
		err = unix.Mount("tmpfs", c.path, "tmpfs", unix.MS_RDONLY, "mode=555")
	default:
		if err = unix.Mount(os.DevNull, c.path, "", unix.MS_BIND, ""); err == nil {
			err = unix.Mount("", c.path, "", unix.MS_REMOUNT|unix.MS_BIND|unix.MS_RDONLY|unix.MS_NODEV|unix.MS_NOSUID|unix.MS_NOEXEC, "")
		}
	}
	if err != nil {
		return err
	}
	if info.IsDir() {
		c.mounted, err = os.Stat(c.path)
	} else {
		c.mounted, err = os.Stat(os.DevNull)
	}
	return err
}

// release removes the placeholder, unless somebody has put it to use.
func (c *cover) release() {
	if c.placeholder == nil {
		return
	}
	_ = unix.Unmount(c.path, unix.MNT_DETACH) // it may not be mounted
	file, err := os.OpenFile(c.path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || !os.SameFile(info, c.placeholder) || !info.ModTime().Equal(c.placeholder.ModTime()) {
		return
	}
	// A lock file is in use although it is empty.
	lock := unix.Flock_t{Type: unix.F_WRLCK}
	isFree := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil && unix.FcntlFlock(file.Fd(), unix.F_GETLK, &lock) == nil && lock.Type == unix.F_UNLCK
	if isFree && (info.IsDir() || info.Size() == 0) {
		_ = os.Remove(c.path) // a folder with content stays
	}
}
