package process

import (
	"os"
	"os/exec"
	"strconv"
	"sync/atomic"
	"syscall"
)

// Shell runs commands, and POSIX says whether it speaks that language.
const (
	Shell = "cmd.exe"
	POSIX = false
)

const createNoWindow = 0x08000000

// ShellArgs returns the arguments that run a command line in [Shell].
func ShellArgs(line string) []string { return []string{Shell, "/d /s /c", line} }

// Exposure says what a confined program can reach all the same.
func Exposure(string, []string) string { return unconfined("Windows has no means to prevent it") }

// Tree is a running program and its descendants. Those that outlive the
// program, or this process, run on.
type Tree struct {
	cmd     *exec.Cmd
	stopped atomic.Bool
}

// Start starts the program. The caller must call [Tree.Wait].
func (p Program) Start(stdin, stdout, stderr *os.File) (*Tree, error) {
	cmd := exec.Command(p.Args[0], p.Args[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = p.Dir, p.Env, stdin, stdout, stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: createNoWindow}
	if len(p.Args) == 3 && p.Args[1] == ShellArgs("")[1] {
		// cmd.exe does not undo the quoting that exec gives to arguments.
		cmd.SysProcAttr.CmdLine = p.Args[0] + " " + p.Args[1] + ` "` + p.Args[2] + `"`
	}
	return &Tree{cmd: cmd}, cmd.Start()
}

// Stop ends the tree at once, with no chance to clean up.
func (t *Tree) Stop() {
	// Holding the handle keeps the id from passing to another process.
	_ = t.cmd.Process.WithHandle(func(uintptr) {
		t.stopped.Store(true)
		_ = exec.Command("taskkill", "/t", "/f", "/pid", strconv.Itoa(t.cmd.Process.Pid)).Run()
	})
	_ = t.cmd.Process.Kill()
}

// Wait returns once the program has ended.
func (t *Tree) Wait() Ending {
	err := t.cmd.Wait()
	return Ending{Status: t.cmd.ProcessState.String(), Success: err == nil, Stopped: t.stopped.Load()}
}
