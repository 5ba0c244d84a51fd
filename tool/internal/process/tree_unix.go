//go:build unix

package process

import (
	"crypto/rand"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"
)

// Shell runs commands, and POSIX says whether it speaks that language.
const (
	Shell = "/bin/sh"
	POSIX = true
)

// supervisorGrace is how long a supervisor has to carry out a stop.
const supervisorGrace = 2500 * time.Millisecond

// ShellArgs returns the arguments that run a command line in [Shell].
func ShellArgs(line string) []string { return []string{Shell, "-c", "--", line} }

// Tree is a running program and all its descendants. They end with the program,
// at a stop, or when this process dies.
type Tree struct {
	supervisor *exec.Cmd
	// orders carries the plan to the supervisor, and then the order to stop.
	orders *os.File
	// reports carries a startReport and then an Ending back.
	reports *os.File
	decoder *gob.Decoder
	family  family

	stopOnce sync.Once
	stopping chan struct{}
}

// Start starts the program in a session of its own, with no terminal. The caller
// must call [Tree.Wait].
func (p Program) Start(stdin, stdout, stderr *os.File) (*Tree, error) {
	method := unconfinedMethod
	if p.Confine {
		var err error
		if method, err = bestMethod(); err != nil && !errors.Is(err, errNoMethod) {
			return nil, err
		}
	}
	return p.startBy(method, stdin, stdout, stderr)
}

func (p Program) startBy(method method, stdin, stdout, stderr *os.File) (*Tree, error) {
	path, err := exec.LookPath(p.Args[0])
	if strings.Contains(p.Args[0], "/") {
		path, err = p.Args[0], nil // which may be relative to Dir
	}
	if err != nil {
		return nil, err
	}
	self, err := executable()
	if err != nil {
		return nil, err
	}
	theirOrders, orders, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	reports, theirReports, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, theirOrders.Close(), orders.Close())
	}
	t := &Tree{orders: orders, reports: reports, decoder: gob.NewDecoder(reports), stopping: make(chan struct{})}
	t.family.mark = markVariable + "=" + rand.Text()
	t.supervisor = &exec.Cmd{
		Path: self, Args: []string{supervisorName}, Env: append([]string{}, p.Env...), SysProcAttr: method.attributes(),
		// The program's streams are not the supervisor's own, to which another package's init may print.
		ExtraFiles: []*os.File{theirOrders, theirReports, stdin, stdout, stderr},
	}
	err = t.supervisor.Start()
	theirOrders.Close()
	theirReports.Close()
	if err != nil {
		return nil, errors.Join(err, orders.Close(), reports.Close())
	}
	// Environ drops all but the last value of a name.
	p.Env = (&exec.Cmd{Env: append(slices.Clone(p.Env), t.family.mark)}).Environ()
	var started startReport
	if err = gob.NewEncoder(orders).Encode(plan{Program: p, Path: path, Method: method, Mark: t.family.mark}); err == nil {
		err = t.decoder.Decode(&started)
	}
	if err == nil && started.Failure == "" {
		t.family.leader = started.PID
		return t, nil
	}
	t.Wait()
	if err != nil {
		return nil, fmt.Errorf("%w with %v", errSupervisorDied, t.supervisor.ProcessState)
	}
	return nil, errors.New(started.Failure)
}

var errSupervisorDied = errors.New("its supervisor ended")

// Stop begins to end the tree: with SIGTERM, and half a second later with SIGKILL.
func (t *Tree) Stop() {
	t.stopOnce.Do(func() {
		close(t.stopping)
		// These fail only if the tree has ended.
		_, _ = t.orders.Write([]byte{0})
		_ = t.reports.SetReadDeadline(time.Now().Add(supervisorGrace))
	})
}

// Wait returns once the program and its descendants have ended, or were given up on.
func (t *Tree) Wait() Ending {
	var ending Ending
	err := t.decoder.Decode(&ending)
	t.orders.Close()
	t.reports.Close()
	if err == nil {
		_ = t.supervisor.Wait() // the report has the program's status
		return ending
	}
	// The supervisor was killed or is stuck, so its work is done from here.
	_ = t.supervisor.Process.Kill()
	_ = t.supervisor.Wait()
	ending = Ending{Status: "its supervisor killed", Survivors: kill(t.family.members)}
	select {
	case <-t.stopping:
		ending.Stopped = true
	default:
	}
	return ending
}
