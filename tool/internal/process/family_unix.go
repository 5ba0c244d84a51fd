//go:build unix

package process

import (
	"fmt"
	"syscall"
	"time"
)

const (
	// markVariable has a random value by which a program's descendants can be found.
	markVariable = "STEERWAY_PROCESS_TREE"
	killGrace    = time.Second
	pollEvery    = 10 * time.Millisecond
	maxSurvivors = 20 // that are named
)

// entry is a row of the system's table of processes.
type entry struct {
	pid, parent, group int
	name               string
	// marked says that the environment has the mark that was asked for.
	marked bool
}

// family finds a program's descendants where no supervisor adopts them.
type family struct {
	// leader is the id of the program and of its process group; 0 if unknown.
	leader int
	mark   string
}

func (f family) members() []entry {
	return withDescendants(processTable(f.mark), func(e entry) bool { return e.marked || f.leader != 0 && e.group == f.leader })
}

// withDescendants returns the entries for which isRoot holds, and all below them.
func withDescendants(table []entry, isRoot func(entry) bool) (found []entry) {
	below := map[int][]entry{}
	for _, e := range table {
		if isRoot(e) {
			found = append(found, e)
		} else {
			below[e.parent] = append(below[e.parent], e)
		}
	}
	for i := 0; i < len(found); i++ {
		found = append(found, below[found[i].pid]...)
	}
	return found
}

func send(processes []entry, signals ...syscall.Signal) {
	for _, signal := range signals {
		for _, e := range processes {
			if e.pid > 0 {
				_ = syscall.Kill(e.pid, signal) // one that refuses is named as a survivor
			}
		}
	}
}

// await reports whether all processes ended within limit.
func await(living func() []entry, limit time.Duration) bool {
	for deadline := time.Now().Add(limit); len(living()) > 0; time.Sleep(pollEvery) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

// kill sends SIGKILL until no process is left, since one may fork meanwhile. It
// names those that outlast killGrace.
func kill(living func() []entry) (survivors []string) {
	left := living()
	for deadline := time.Now().Add(killGrace); len(left) > 0 && time.Now().Before(deadline); left = living() {
		send(left, syscall.SIGKILL)
		time.Sleep(pollEvery)
	}
	for i, e := range left {
		switch {
		case i == maxSurvivors:
			return append(survivors, fmt.Sprintf("%d more", len(left)-i))
		case e.pid == 0:
			survivors = append(survivors, "a process that cannot be listed")
		default:
			survivors = append(survivors, fmt.Sprintf("pid %d (%s)", e.pid, e.name))
		}
	}
	return survivors
}
