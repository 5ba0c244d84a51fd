//go:build unix && !linux

package process

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

func executable() (string, error) { return os.Executable() }

// adoptOrphans does nothing, since macOS gives every orphan to launchd.
func adoptOrphans() error { return nil }

// livingDescendants returns a function that lists them. It remembers those that
// it has listed, since a signal may end the parent by which one was found.
func livingDescendants(f family, _ <-chan struct{}) func() []entry {
	var known []entry
	return func() []entry {
		known = withDescendants(processTable(f.mark), func(e entry) bool {
			return e.marked || e.group == f.leader || slices.ContainsFunc(known, func(k entry) bool { return k.pid == e.pid && k.group == e.group })
		})
		return known
	}
}

// processTable lists the living processes.
func processTable(mark string) (table []entry) {
	withEnvironment := "-e"
	if runtime.GOOS == "darwin" {
		withEnvironment = "-E"
	}
	// Whatever ps printed before a failure is still true.
	out, _ := exec.Command("/bin/ps", "-axww", withEnvironment, "-o", "pid=", "-o", "ppid=", "-o", "pgid=", "-o", "stat=", "-o", "command=").Output()
	for line := range strings.Lines(string(out)) {
		fields := strings.Fields(line)
		if len(fields) < 5 || fields[3][0] == 'Z' {
			continue
		}
		e := entry{name: filepath.Base(fields[4]), marked: slices.Contains(fields, mark)}
		e.pid, _ = strconv.Atoi(fields[0])
		e.parent, _ = strconv.Atoi(fields[1])
		e.group, _ = strconv.Atoi(fields[2])
		table = append(table, e)
	}
	return table
}
