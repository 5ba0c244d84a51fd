package process

import (
	"os/exec"
	"sync"
)

// Start starts a long-lived program in a group of its own, which dies with this
// process if end is not called first. End returns once the group is dead.
func Start(cmd *exec.Cmd) (end func(), err error) {
	g, err := startGroup(cmd)
	if err != nil {
		return nil, err
	}
	return sync.OnceFunc(func() { g.end() }), nil
}
