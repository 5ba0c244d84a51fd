// Package process runs a shell command so that all that it starts can be ended
// with it.
package process

import (
	"context"
	"errors"
	"io"
	"os"
	"time"
)

const (
	// lastMoment lets the news of an exit overtake a stop that came after it.
	lastMoment = 20 * time.Millisecond
	// linger is how long output is read once the group is dead. Only a process
	// that has left the group can keep the pipe open for that long.
	linger = 500 * time.Millisecond
)

// Command is a line for [Shell]. Its input is empty.
type Command struct {
	Line string
	Dir  string
	Env  []string
	// Output gets standard output and standard error in the order of their
	// writing, from one goroutine. It must not block.
	Output io.Writer
}

// Ending is how a command ended.
type Ending struct {
	State *os.ProcessState
	// Stopped says that the shell was still running when ctx ended.
	Stopped bool
	// Leftovers says that the shell ended before others of its group.
	Leftovers bool
	// Escaped says that a process which could not be ended still held the output.
	Escaped bool
}

// Run returns once the shell and its process group are dead, within about two
// seconds of the end of ctx. After an error no process is left.
func (c Command) Run(ctx context.Context) (Ending, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return Ending{}, err
	}
	defer reader.Close()
	shell := shellFor(c.Line)
	shell.Dir, shell.Env, shell.Stdout, shell.Stderr = c.Dir, c.Env, writer, writer
	group, err := startGroup(shell)
	writer.Close()
	if err != nil {
		return Ending{}, err
	}
	exited, copied := make(chan struct{}), make(chan struct{})
	var waitErr error
	go func() {
		defer close(exited)
		waitErr = shell.Wait()
	}()
	go func() {
		defer close(copied)
		_, _ = io.Copy(c.Output, reader) // an error is the Close below
	}()

	var ending Ending
	select {
	case <-exited:
	case <-ctx.Done():
		ending.Stopped = !closesWithin(exited, lastMoment)
	}
	ending.Leftovers = group.end() && !ending.Stopped
	<-exited
	ending.Escaped = !closesWithin(copied, linger)
	reader.Close()
	<-copied
	if ending.State = shell.ProcessState; ending.State == nil {
		return ending, errors.Join(errors.New("its exit status was lost"), waitErr)
	}
	return ending, nil
}

func closesWithin(done <-chan struct{}, limit time.Duration) bool {
	select {
	case <-done:
		return true
	case <-time.After(limit):
		return false
	}
}
