package mcp

import (
	"os"
	"os/exec"
	"strconv"
)

func ownGroup(*exec.Cmd) {}

// terminateGroup ends the tree of processes, which only a live leader has.
func terminateGroup(leader *os.Process) {
	_ = leader.WithHandle(func(uintptr) {
		_ = exec.Command("taskkill", "/t", "/f", "/pid", strconv.Itoa(leader.Pid)).Run()
	})
}

func killGroup(leader *os.Process) { _ = leader.Kill() }
