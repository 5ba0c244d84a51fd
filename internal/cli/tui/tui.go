// Package tui is `steerway chat`, and the prompt with which `run` puts a question. Finished
// lines go to the terminal's own scrollback, above a live area that is redrawn. It holds no
// rules: all that it shows comes from the updates of the session's view, but for the messages
// that the server has yet to confirm (outbox.go).
//
// Begin at [Run]. From there, follow.go reads the view, thread.go prints its updates,
// view.go draws the live area, and model.go hands out the keys.
package tui

import (
	"context"
	"os"
	"strings"
	"sync/atomic"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/cli/host"
)

// Options say which session to open, and where.
type Options struct {
	Link    *host.Link
	Session event.Session
	Log     *Log
	// NewID returns the id for another session in a workspace.
	NewID func(workspace string) string
	// ReadAttachment returns a file as a part of a message.
	ReadAttachment func(ctx context.Context, path string) (event.Part, error)
}

// Run takes the terminal until the person quits or ctx ends. It returns the last
// that it knew of the session that was open.
func Run(ctx context.Context, opts Options) (event.Session, error) {
	// Requests outlive ctx, so that one in flight at a signal is not cut off.
	work, cancel := context.WithCancel(context.WithoutCancel(ctx))
	profile := colorprofile.Detect(os.Stdout, os.Environ())
	if os.Getenv("NO_COLOR") != "" {
		profile = min(profile, colorprofile.ASCII)
	}
	m := newModel(work, opts, profile)
	program := tea.NewProgram(m, tea.WithoutSignalHandler(), tea.WithInput(&keyboard{File: os.Stdin}), tea.WithColorProfile(profile))
	m.post, m.abandonRequests = program.Send, cancel
	opts.Log.program.Store(program)
	defer context.AfterFunc(ctx, func() { program.Send(func() tea.Cmd { return m.quit() }) })()

	_, err := program.Run()
	opts.Log.program.Store(nil)
	cancel()
	m.followers.Wait()
	if err == nil {
		err = m.fatal
	}
	return m.info, err
}

// Log takes a server's log. It goes to the thread while [Run] has the terminal,
// and otherwise to standard error.
type Log struct {
	program atomic.Pointer[tea.Program]
}

type logged string

func (l *Log) Write(line []byte) (int, error) {
	program := l.program.Load()
	if program == nil {
		return os.Stderr.Write(line)
	}
	program.Send(logged(strings.TrimSpace(string(line))))
	return len(line), nil
}
