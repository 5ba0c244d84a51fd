package mcp

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/steerway/steerway/tool/internal/process"
)

// exitGrace is how long a command has for each step of its ending.
const exitGrace = time.Second

// A command carries messages over a process's standard input and output.
type command struct {
	tree          *process.Tree
	stdin, stdout *os.File
	stderr, stray tail
	redact        func(string) string
	// exited is closed once the process has ended with status.
	exited chan struct{}
	status string
}

func startCommand(opts Options) (*command, error) {
	c := &command{exited: make(chan struct{})}
	c.redact, c.stderr.redact, c.stray.redact = opts.redact, opts.redact, opts.redact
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
	stderr, theirStderr, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, stdin.Close(), stdout.Close())
	}
	defer theirStderr.Close()
	// Environ sets PWD to Dir.
	env := (&exec.Cmd{Dir: opts.Dir}).Environ()
	program := process.Program{Args: opts.Command, Dir: opts.Dir, Env: process.WithoutSecrets(env, opts.HideEnv, nil)}
	for name, value := range opts.Env {
		program.Env = append(program.Env, name+"="+value)
	}
	if c.tree, err = program.Start(theirStdin, theirStdout, theirStderr); err != nil {
		return nil, errors.Join(fmt.Errorf("could not start: %w", err), stdin.Close(), stdout.Close(), stderr.Close())
	}
	copied := make(chan struct{})
	go func() {
		defer close(copied)
		_, _ = io.Copy(&c.stderr, stderr) // an error is the Close below
	}()
	go func() {
		defer close(c.exited)
		c.status = c.tree.Wait().Status
		// A survivor may still hold the pipes open.
		_ = stdout.SetReadDeadline(time.Now().Add(exitGrace))
		select {
		case <-copied:
		case <-time.After(exitGrace / 4):
		}
		stderr.Close()
	}()
	return c, nil
}

func (c *command) transport() sdk.Transport {
	lines := bufio.NewScanner(c.stdout)
	lines.Buffer(nil, maxMessage)
	return &sdk.IOTransport{Reader: &messages{Closer: c.stdout, lines: lines, stray: &c.stray}, Writer: c.stdin, MaxLineLength: maxMessage}
}

// messages reads the lines that are JSON-RPC. The SDK would end the session at
// any other, such as a banner.
type messages struct {
	io.Closer
	lines  *bufio.Scanner
	stray  io.Writer
	unread bytes.Buffer
}

func (m *messages) Read(p []byte) (int, error) {
	for m.unread.Len() == 0 && m.lines.Scan() {
		line, to := bytes.Trim(m.lines.Bytes(), "\uFEFF \t\r"), m.stray
		// The second path is for a batch.
		if json.Valid(line) && (gjson.GetBytes(line, "jsonrpc").Exists() || gjson.GetBytes(line, "0.jsonrpc").Exists()) {
			to = &m.unread
		}
		fmt.Fprintf(to, "%s\n", line)
	}
	switch err := m.lines.Err(); {
	case m.unread.Len() > 0 || err == nil:
		return m.unread.Read(p) // io.EOF if there is no more
	case errors.Is(err, bufio.ErrTooLong):
		// It may be a reply, for which a call would wait in vain.
		return 0, fmt.Errorf("it wrote a line of more than %d MiB", maxMessage>>20)
	default:
		return 0, err
	}
}

// close ends the process before the session, which may be stuck writing to it.
func (c *command) close(session *sdk.ClientSession) {
	c.stdin.Close()
	if !c.exitsSoon() {
		c.tree.Stop()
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
	text := clip(c.redact(err.Error()), maxRemark)
	if c.exitsSoon() {
		text += fmt.Sprintf(" (%s)", c.status)
	}
	if last := c.stray.String(); last != "" {
		text += fmt.Sprintf("; it printed what is not MCP, ending %q", last)
	}
	if last := c.stderr.String(); last != "" {
		text += "; its standard error ends:\n" + last
	}
	return errors.New(text)
}

// tail keeps the end of what is written to it. It hides secrets before it cuts,
// and keeps more than it shows, as a long one may come in several writes.
type tail struct {
	redact func(string) string
	mu     sync.Mutex
	last   string
}

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.last = t.redact(t.last + string(p))
	t.last = t.last[max(0, len(t.last)-4*maxRemark):]
	return len(p), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.TrimSpace(strings.ToValidUTF8(t.last[max(0, len(t.last)-maxRemark):], ""))
}
