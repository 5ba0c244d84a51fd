//go:build unix

package process

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// Shell runs commands, and POSIX says whether it speaks that language.
const (
	Shell = "/bin/sh"
	POSIX = true
)

const (
	termGrace = 500 * time.Millisecond
	killGrace = time.Second
	pollEvery = 10 * time.Millisecond
)

// watch reads a group's id, and kills the group when its input ends, which it
// does however this process dies.
const watch = `read group && { read more; kill -s KILL -- "-$group"; }`

type group struct {
	id       int
	watchdog *exec.Cmd
}

func shellFor(line string) *exec.Cmd { return exec.Command(Shell, "-c", "--", line) }

// startGroup gives a process, and its watchdog, a session of its own: a new
// process group with no controlling terminal.
func startGroup(shell *exec.Cmd) (*group, error) {
	g := &group{watchdog: shellFor(watch)}
	g.watchdog.Env = []string{}
	shell.SysProcAttr, g.watchdog.SysProcAttr = &syscall.SysProcAttr{Setsid: true}, &syscall.SysProcAttr{Setsid: true}
	lifeline, err := g.watchdog.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := g.watchdog.Start(); err != nil {
		return nil, err
	}
	if err := shell.Start(); err != nil {
		g.dismissWatchdog()
		return nil, err
	}
	g.id = shell.Process.Pid
	if _, err := io.WriteString(lifeline, strconv.Itoa(g.id)+"\n"); err != nil {
		g.end()
		_ = shell.Wait()
		return nil, fmt.Errorf("its watchdog died: %w", err)
	}
	return g, nil
}

// dismissWatchdog kills it before Wait closes its input.
func (g *group) dismissWatchdog() {
	_ = g.watchdog.Process.Kill()
	_ = g.watchdog.Wait()
}

// end returns once the group is dead, and reports whether it was alive.
func (g *group) end() bool {
	defer g.dismissWatchdog()
	wasAlive := g.alive()
	if g.signal(syscall.SIGTERM) {
		g.await(termGrace)
		g.signal(syscall.SIGKILL)
		g.await(killGrace)
	}
	return wasAlive
}

func (g *group) signal(signal syscall.Signal) (delivered bool) {
	return syscall.Kill(-g.id, signal) == nil
}

func (g *group) await(limit time.Duration) {
	for deadline := time.Now().Add(limit); g.alive() && time.Now().Before(deadline); {
		time.Sleep(pollEvery)
	}
}

// alive does not count zombies: Linux lets them be signalled, and in a
// container there may be no init to reap them.
func (g *group) alive() bool {
	if !g.signal(0) {
		return false
	}
	if runtime.GOOS != "linux" {
		return true
	}
	paths, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, path := range paths {
		data, _ := os.ReadFile(path) // empty if the process has gone
		stat := string(data)
		// After the name in brackets come the state, the parent and the group.
		fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
		if len(fields) > 2 && fields[2] == strconv.Itoa(g.id) && fields[0] != "Z" {
			return true
		}
	}
	return len(paths) == 0
}
