package tui

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
)

const (
	// typeAhead is how long a person may go on typing before they see a question.
	typeAhead = 150 * time.Millisecond
	// replyWait bounds the wait for a terminal that answers no queries.
	replyWait = 2 * time.Second
	// burst is how long characters are gathered, since the editor takes time in
	// proportion to its text for each change.
	burst = 10 * time.Millisecond
)

// ErrInterrupted stands for Ctrl-C, which raises no signal during a [Prompt].
var ErrInterrupted = errors.New("interrupted")

// ReadLine shows a label above an editor that holds start. It returns what was entered, without
// the space around it.
type ReadLine func(label, start string) (string, error)

// Prompt gives dialog the chat's editor, on standard error. What was typed before
// the first label shows is dropped. The error, of Prompt and of a read alike, is
// io.EOF for Ctrl-D, [ErrInterrupted], or that of ctx.
func Prompt(ctx context.Context, dialog func(ReadLine) error) error {
	p := &prompt{editor: newEditor(), width: 79, height: 24}
	var failure error
	// As a coroutine, the dialog has its next label up before the next key is handled.
	next, stop := iter.Pull(func(ask func(string) bool) {
		failure = dialog(func(label, start string) (string, error) {
			if p.editor.set(start); !ask(label) {
				return "", p.err
			}
			return strings.TrimSpace(p.editor.text()), nil
		})
	})
	p.next = next
	program := tea.NewProgram(p, tea.WithoutSignalHandler(), tea.WithInput(&keyboard{File: os.Stdin}), tea.WithOutput(os.Stderr))
	defer context.AfterFunc(ctx, func() { program.Send(func() tea.Cmd { return p.end(ctx.Err()) }) })()
	_, err := program.Run()
	p.err = cmp.Or(err, p.err)
	stop()
	for _, entry := range p.entered {
		fmt.Fprintln(os.Stderr, entry)
	}
	return cmp.Or(p.err, failure)
}

type prompt struct {
	editor        *editor
	width, height int
	next          func() (label string, more bool)
	// label is empty while keys are dropped.
	label   string
	entered []string
	ended   bool
	err     error
	// gathered is typed, but not yet in the editor or in view.
	gathered string
	view     tea.View
}

// Init asks where the cursor is: the reply comes behind all earlier typing.
func (p *prompt) Init() tea.Cmd {
	return tea.Batch(
		tea.Tick(typeAhead, func(time.Time) tea.Msg { return tea.RequestCursorPosition() }),
		tea.Tick(replyWait, func(time.Time) tea.Msg { return tea.CursorPositionMsg{} }),
	)
}

func (p *prompt) Update(msg tea.Msg) (_ tea.Model, cmd tea.Cmd) {
	if p.ended {
		return p, nil
	}
	if key, is := msg.(tea.KeyPressMsg); is && key.Text != "" && p.label != "" {
		if p.gathered == "" {
			cmd = tea.Tick(burst, func(now time.Time) tea.Msg { return now })
		}
		p.gathered += key.Text
		return p, cmd
	}
	if p.gathered != "" {
		p.editor.insert(p.gathered)
		p.gathered = ""
	}
	switch msg := msg.(type) {
	case func() tea.Cmd:
		cmd = msg()
	case tea.WindowSizeMsg:
		p.width, p.height = max(msg.Width-1, 8), max(msg.Height, 3)
	case tea.CursorPositionMsg:
		if p.label == "" {
			cmd = p.advance()
		}
	case tea.PasteMsg:
		if p.label != "" {
			p.editor.insert(pasted(msg.Content))
		}
	case tea.KeyPressMsg:
		cmd = p.press(msg)
	}
	p.editor.resize(p.width-2, min(max(p.height/3, 1), 10))
	return p, cmd
}

func (p *prompt) press(key tea.KeyPressMsg) tea.Cmd {
	switch name := key.String(); {
	case name == "ctrl+c":
		return p.end(ErrInterrupted)
	case name == "ctrl+z":
		return tea.Suspend
	case p.label == "":
		return nil
	case name == "ctrl+d" && p.editor.empty():
		return p.end(io.EOF)
	case name == "enter":
		return p.advance()
	}
	return p.editor.press(key)
}

// advance hands the dialog what was entered, and takes its next label.
func (p *prompt) advance() tea.Cmd {
	p.record()
	label, more := p.next()
	if p.label = inert(label); !more {
		return p.end(nil)
	}
	return nil
}

func (p *prompt) record() {
	if p.label != "" {
		p.entered = append(p.entered, p.label+" "+p.editor.area.Value())
	}
}

func (p *prompt) end(err error) tea.Cmd {
	p.record()
	p.label, p.ended, p.err = "", true, err
	return tea.Quit
}

func (p *prompt) View() tea.View {
	if p.label == "" {
		return tea.NewView("")
	} else if p.gathered != "" {
		return p.view
	}
	above := paragraphs("", plain, strings.Join(slices.Concat(p.entered, []string{p.label}), "\n"), p.width)
	input := p.editor.rows("❯ ")
	above = above[min(max(len(above)+len(input)-p.height+1, 0), len(above)):]
	p.view = tea.NewView(strings.Join(slices.Concat(above, input), "\n"))
	p.view.Cursor = p.editor.cursor(len(above))
	return p.view
}
