package mcp

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/steerway/steerway/tool/internal/process"
)

// exitGrace is how long a command has for each step of its ending.
const exitGrace = time.Second

// A command carries messages over a process's standard input and output.
type command struct {
	cmd           *exec.Cmd
	stdin, stdout *os.File
	stderr        tail
	exited        chan struct{}
	endGroup      func()
}

func startCommand(opts Options) (*command, error) {
	c := &command{cmd: exec.Command(opts.Command[0], opts.Command[1:]...), exited: make(chan struct{})}
	// Wait would close the pipes that exec makes, and lose a last reply.
	theirStdin, stdin, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirStdin.Close()
	stdout, theirStdout, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, stdin.Close())
	}
	defer theirStdout.Close()
	c.stdin, c.stdout = stdin, stdout
	c.cmd.Stdin, c.cmd.Stdout, c.cmd.Stderr = theirStdin, theirStdout, &c.stderr
	c.cmd.Dir, c.cmd.WaitDelay = opts.Dir, exitGrace/4
	c.cmd.Env = process.WithoutSecrets(c.cmd.Environ(), opts.HideEnv)
	for name, value := range opts.Env {
		c.cmd.Env = append(c.cmd.Env, name+"="+value)
	}
	if c.endGroup, err = process.Start(c.cmd); err != nil {
		return nil, errors.Join(fmt.Errorf("could not start: %w", err), stdin.Close(), stdout.Close())
	}
	go func() {
		defer close(c.exited)
		_ = c.cmd.Wait() // explain reads the state
		c.endGroup()
		// A process that left the group may still hold the pipe open.
		_ = stdout.SetReadDeadline(time.Now().Add(exitGrace))
	}()
	return c, nil
}

func (c *command) transport() sdk.Transport {
	return &sdk.IOTransport{Reader: c.stdout, Writer: c.stdin, MaxLineLength: maxMessage}
}

// close ends the process before the session, which may be stuck writing to it.
func (c *command) close(session *sdk.ClientSession) {
	c.stdin.Close()
	if !c.exitsSoon() {
		c.endGroup()
		<-c.exited
	}
	c.stdout.Close()
	if session != nil {
		_ = session.Close() // its pipes are closed already
	}
}

func (c *command) exitsSoon() bool {
	select {
	case <-c.exited:
		return true
	case <-time.After(exitGrace):
		return false
	}
}

func (c *command) explain(err error) error {
	text := clip(err.Error(), maxRemark)
	if c.exitsSoon() {
		text += fmt.Sprintf(" (%s)", c.cmd.ProcessState)
	}
	if last := c.stderr.String(); last != "" {
		text += "; its standard error ends:\n" + last
	}
	return errors.New(text)
}

// tail keeps the end of what is written to it.
type tail struct {
	mu   sync.Mutex
	last []byte
}

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.last = append(t.last, p...)
	t.last = t.last[max(0, len(t.last)-maxRemark):]
	return len(p), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.TrimSpace(strings.ToValidUTF8(string(t.last), ""))
}
