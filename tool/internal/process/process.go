// Package process runs a program so that all that it starts can be ended with
// it, and keeps it away from protected paths and from secrets.
//
// On Unix the program is the child of a supervisor, which is this executable
// started again and taken over by this package's init function.
package process

import (
	"context"
	"io"
	"os"
	"time"
)

// linger is how long output is read once the tree has ended. Only a survivor,
// or a process that was handed the pipe, can keep it open for that long.
const linger = 500 * time.Millisecond

// Program says what to start.
type Program struct {
	// Args are the program's name, which is looked up in PATH, and its arguments.
	Args []string
	Dir  string
	Env  []string
	// Confine keeps the program from the paths in Protect, which are absolute,
	// and from other processes' memory and environment. [Exposure] says how far
	// the system can do that.
	Confine bool
	Protect []string
}

// Ending is how a program ended.
type Ending struct {
	// Status is such as "exit status 1" or "signal: killed".
	Status  string
	Success bool
	// Stopped says that the program was still running when it was told to stop.
	Stopped bool
	// Leftovers says that the program ended before some of its descendants.
	Leftovers bool
	// Survivors names the descendants that could not be ended.
	Survivors []string
	// OutputCut says that some process still held the output at the end.
	OutputCut bool
}

// Run runs the program with empty input, and returns once it and its descendants
// are dead, within about two seconds of the end of ctx. Output gets standard
// output and standard error in the order of their writing, from one goroutine,
// and must not block.
func (p Program) Run(ctx context.Context, output io.Writer) (Ending, error) {
	empty, err := os.Open(os.DevNull)
	if err != nil {
		return Ending{}, err
	}
	defer empty.Close()
	reader, writer, err := os.Pipe()
	if err != nil {
		return Ending{}, err
	}
	defer reader.Close()
	tree, err := p.Start(empty, writer, writer)
	writer.Close()
	if err != nil {
		return Ending{}, err
	}
	copied := make(chan struct{})
	go func() {
		defer close(copied)
		_, _ = io.Copy(output, reader) // an error is the Close below
	}()
	defer context.AfterFunc(ctx, tree.Stop)()
	ending := tree.Wait()
	ending.OutputCut = !closesWithin(copied, linger)
	reader.Close()
	<-copied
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

// unconfined is the answer of [Exposure] on a system that confines nothing.
func unconfined(why string) string {
	return "commands can reach protected files and this process's environment: " + why
}
