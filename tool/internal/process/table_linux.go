package process

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// executable names this program even after an upgrade has replaced its file.
func executable() (string, error) { return "/proc/self/exe", nil }

// adoptOrphans makes this process the parent of each descendant whose own parent
// dies, so that none can leave the tree.
func adoptOrphans() error { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

// livingDescendants returns a function that lists them. The kernel closes
// childless, so the usual command ends without a look at the process table.
func livingDescendants(_ family, childless <-chan struct{}) func() []entry {
	self := os.Getpid()
	return func() []entry {
		if closesWithin(childless, time.Millisecond) {
			return nil
		}
		found := withDescendants(processTable(""), func(e entry) bool { return e.parent == self })
		if len(found) == 0 && !closesWithin(childless, pollEvery) {
			return []entry{{}} // one that forked during the listing, or that /proc hides
		}
		return found
	}
}

// processTable lists the living processes. It reads environments only if given a mark.
func processTable(mark string) (table []entry) {
	folders, _ := os.ReadDir("/proc") // a supervisor cannot start without it
	for _, folder := range folders {
		pid, err := strconv.Atoi(folder.Name())
		if err != nil {
			continue
		}
		data, _ := os.ReadFile("/proc/" + folder.Name() + "/stat") // empty if the process has gone
		stat := string(data)
		// After the name in brackets come the state, the parent and the group.
		opens, closes := strings.IndexByte(stat, '('), strings.LastIndexByte(stat, ')')
		fields := strings.Fields(stat[closes+1:])
		// A zombie with more than one thread has only lost its first.
		const threads = 17
		if len(fields) <= threads || fields[0] == "Z" && fields[threads] == "1" {
			continue
		}
		e := entry{pid: pid, name: strings.ToValidUTF8(stat[opens+1:closes], "?")}
		e.parent, _ = strconv.Atoi(fields[1])
		e.group, _ = strconv.Atoi(fields[2])
		if mark != "" {
			env, _ := os.ReadFile("/proc/" + folder.Name() + "/environ") // empty for another user's
			e.marked = slices.Contains(strings.Split(string(env), "\x00"), mark)
		}
		table = append(table, e)
	}
	return table
}
