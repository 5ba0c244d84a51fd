package workspace

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
)

const (
	maxIndexed = 50_000 // entries of the workspace that are looked at for links
	maxNames   = 64     // of one file
)

// linkIndex holds the links of a workspace, which give its files other names. All of its
// paths are absolute.
type linkIndex struct {
	// symbolic has the symbolic links, by the folded path that they lead to.
	symbolic map[string][]string
	// files are the regular files, until hard is filled from them.
	files []string
	// hard has the files with several names, by size.
	hard map[int64][]target
}

// indexLinks goes through the upper folders first, since that is where the names that
// matter are. It leaves out git's folders, installed packages and caches.
func (f *folder) indexLinks() *linkIndex {
	index := &linkIndex{symbolic: map[string][]string{}}
	for queue, left := []string{f.real}, maxIndexed; len(queue) > 0 && left > 0; queue = queue[1:] {
		// Only names are read, and through f.root each would cost a system call.
		file, err := os.OpenFile(queue[0], os.O_RDONLY|syscall.O_NONBLOCK, 0)
		if err != nil {
			continue
		}
		entries, _ := file.ReadDir(left) // what cannot be listed has no links to go by
		file.Close()
		left -= len(entries)
		if queue[0] != f.real && slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return slices.Contains(generatedMarks, e.Name()) }) {
			continue
		}
		for _, entry := range entries {
			switch path := filepath.Join(queue[0], entry.Name()); {
			case entry.Type()&fs.ModeSymlink != 0:
				index.addSymbolic(path)
			case entry.Type().IsRegular():
				index.files = append(index.files, path)
			case entry.IsDir() && entry.Name() != ".git" && entry.Name() != "node_modules":
				queue = append(queue, path)
			}
		}
	}
	return index
}

func (x *linkIndex) addSymbolic(path string) {
	at, err := locate(path)
	// A link to a folder above itself would give names without end.
	if _, loops := within(path, at.path()); err == nil && !loops {
		key := folded(at.path())
		x.symbolic[key] = append(x.symbolic[key], path)
	}
}

func (x *linkIndex) hardLinksOf(info fs.FileInfo) (paths []string) {
	if x.hard == nil {
		x.hard = map[int64][]target{}
		for _, path := range x.files {
			if info, err := os.Lstat(path); err == nil && linkCount(info) > 1 {
				x.hard[info.Size()] = append(x.hard[info.Size()], target{path, info})
			}
		}
	}
	for _, other := range x.hard[info.Size()] {
		if os.SameFile(info, other.info) {
			paths = append(paths, other.path)
		}
	}
	return paths
}

// namesOf returns the absolute paths by which the workspace reaches a file. given is the
// relative path that was asked for, real the absolute one without links, and info nil for
// a missing file. all is false if the file has a hard link that was not found.
func (f *folder) namesOf(given, real string, info fs.FileInfo) (names []string, all bool) {
	if f.links == nil {
		f.links = f.indexLinks()
	}
	add := func(name string) {
		if len(names) < maxNames && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	add(filepath.Join(f.real, given))
	add(real)
	all = true
	if info != nil && linkCount(info) > 1 {
		hard := f.links.hardLinksOf(info)
		all = len(hard) >= linkCount(info) && len(hard) < maxNames
		for _, name := range hard {
			add(name)
		}
	}
	for i := 0; i < len(names) && len(f.links.symbolic) > 0; i++ {
		for path := range upwards(names[i]) {
			for _, link := range f.links.symbolic[folded(path)] {
				add(link + names[i][len(path):])
			}
		}
	}
	return names, all
}
