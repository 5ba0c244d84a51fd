package process

import (
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

// Shell runs commands, and POSIX says whether it speaks that language.
const (
	Shell = "cmd.exe"
	POSIX = false
)

const createNoWindow = 0x08000000

// group is only the shell's tree of processes. A stop ends that at once, with
// no chance to clean up. What outlives the shell, or this process, runs on.
type group struct{ shell *os.Process }

func shellFor(line string) *exec.Cmd {
	shell := exec.Command(Shell)
	// cmd.exe does not undo the quoting that exec gives to arguments.
	shell.SysProcAttr = &syscall.SysProcAttr{CmdLine: Shell + ` /d /s /c "` + line + `"`, CreationFlags: createNoWindow}
	return shell
}

func startGroup(shell *exec.Cmd) (*group, error) {
	err := shell.Start()
	return &group{shell.Process}, err
}

// end reports no leftovers, since it cannot see them.
func (g *group) end() bool {
	// Holding the handle keeps the id from passing to another process.
	_ = g.shell.WithHandle(func(uintptr) {
		_ = exec.Command("taskkill", "/t", "/f", "/pid", strconv.Itoa(g.shell.Pid)).Run()
	})
	_ = g.shell.Kill()
	return false
}
