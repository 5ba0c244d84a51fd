//go:build unix

package process

import (
	"bufio"
	"encoding/gob"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// supervisorName is the whole command line of a supervisor.
const supervisorName = "steerway-supervisor"

const (
	// lastMoment lets the news of an exit overtake a stop that came after it.
	lastMoment = 20 * time.Millisecond
	// settleGrace lets a descendant that is about to finish do so unreported.
	settleGrace = 100 * time.Millisecond
	termGrace   = 500 * time.Millisecond
	// renewEvery is how often a confinement looks for protected files that were replaced.
	renewEvery = 50 * time.Millisecond
)

// plan is what a supervisor is to run.
type plan struct {
	Program
	Path   string
	Method method
	Mark   string
}

// startReport has the id of the program's process, or the reason why there is none.
type startReport struct {
	PID     int
	Failure string
}

// confinement is what a method must keep doing while the program runs.
type confinement struct {
	// renew protects files that were replaced. After an error the program must end.
	renew func() error
	// release removes what the method has put on the disk.
	release func()
}

// Go runs init on the main thread alone. The supervisor relies on that, since
// Linux keeps capabilities for each thread.
func init() {
	if len(os.Args) == 1 && os.Args[0] == supervisorName {
		supervise()
		syscall.Exit(0) // os.Exit would run the hooks of coverage and the race detector
	}
}

// supervise runs one plan. A report that cannot be sent has nobody left to read it.
func supervise() {
	var files []*os.File
	for fd := 3; fd < 8; fd++ {
		syscall.CloseOnExec(fd)
		files = append(files, os.NewFile(uintptr(fd), "inherited"))
	}
	orders, reports, streams := bufio.NewReader(files[0]), gob.NewEncoder(files[1]), files[2:]
	var p plan
	if gob.NewDecoder(orders).Decode(&p) != nil {
		return
	}
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	confined := confinement{renew: func() error { return nil }, release: func() {}}
	defer func() { confined.release() }()
	pid, err := p.start(&confined, streams)
	if err != nil {
		_ = reports.Encode(startReport{Failure: err.Error()})
		return
	}
	for _, stream := range streams {
		stream.Close()
	}
	_ = reports.Encode(startReport{PID: pid})

	stop, orphaned := make(chan struct{}), make(chan struct{})
	go func() {
		if _, err := orders.ReadByte(); err == nil {
			close(stop)
		} else {
			close(orphaned)
		}
	}()
	children := reap(pid)
	living := livingDescendants(family{leader: pid, mark: p.Mark}, children.gone)
	var ending Ending
	var failure error
	for ticks, running := time.Tick(renewEvery), true; running; {
		running = false
		select {
		case <-ticks:
			failure = confined.renew()
			running = failure == nil
		case <-children.exited:
			ending.Leftovers = !await(living, settleGrace)
		case <-stop:
			ending.Stopped = !closesWithin(children.exited, lastMoment)
		case <-signals:
		case <-orphaned:
			// There is no grace, or the program could act after a restart has found its call unknown.
			kill(living)
			return
		}
	}
	send(living(), syscall.SIGTERM, syscall.SIGCONT)
	if !await(living, termGrace) {
		ending.Survivors = kill(living)
	}
	switch {
	case failure != nil:
		ending.Status = "a protected path laid open: " + failure.Error()
	case closesWithin(children.exited, settleGrace):
		ending.Status, ending.Success = describe(children.status), children.status == 0
	default:
		ending.Status = "no exit status"
	}
	_ = reports.Encode(ending)
}

func (p *plan) start(confined *confinement, streams []*os.File) (pid int, err error) {
	if err := adoptOrphans(); err != nil {
		return 0, err
	}
	if p.Dir != "" {
		if err := os.Chdir(p.Dir); err != nil {
			return 0, err
		}
	}
	if err := p.confine(confined); err != nil {
		return 0, fmt.Errorf("keep it from the protected files: %w", err)
	}
	pid, err = syscall.ForkExec(p.Path, p.Args, &syscall.ProcAttr{
		Env: p.Env, Files: []uintptr{streams[0].Fd(), streams[1].Fd(), streams[2].Fd()}, Sys: &syscall.SysProcAttr{Setsid: true},
	})
	if err != nil {
		return 0, &os.PathError{Op: "fork/exec", Path: p.Path, Err: err}
	}
	return pid, nil
}

// children tells of the supervisor's children: the program and adopted orphans.
type children struct {
	// exited is closed once the program has ended with status.
	exited chan struct{}
	status syscall.WaitStatus
	// gone is closed once no child is left.
	gone chan struct{}
}

func reap(program int) *children {
	c := &children{exited: make(chan struct{}), gone: make(chan struct{})}
	go func() {
		defer close(c.gone)
		for {
			var status syscall.WaitStatus
			switch pid, err := syscall.Wait4(-1, &status, 0, nil); {
			case err == syscall.ECHILD:
				return
			case pid == program:
				c.status, program = status, 0 // an orphan may get the same id later
				close(c.exited)
			}
		}
	}()
	return c
}

func describe(status syscall.WaitStatus) string {
	if status.Signaled() {
		return "signal: " + status.Signal().String()
	}
	return fmt.Sprint("exit status ", status.ExitStatus())
}
