package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/steerway/steerway/client"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/cli/host"
	"github.com/steerway/steerway/internal/cli/render"
)

type runCommand struct {
	Prompt  []string `arg:"" optional:"" help:"The task. A last -, or no task at all, stands for standard input."`
	Session string   `placeholder:"ID" help:"The session to continue or create (default: a new one)."`
	JSON    bool     `help:"Print the receipt and the turn as JSON."`
	agentFlag
	serverFlags
}

func (runCommand) Help() string {
	return `The answer goes to standard output, and progress to standard error if that is a terminal. Ctrl-C stops the turn and reports what it left behind.

On a terminal it puts approvals, questions and forms to you. Without one it prints them, with how to answer, and exits with 7; --auto-approve waives the approvals.

` + ownServerHelp + `

` + exitHelp + `

Examples:

    steerway run "Summarise the README"
    git diff | steerway run "Review this" -
    steerway run --model openai-compatible/qwen3 --base-url http://127.0.0.1:8080/v1 "Fix the tests"
    steerway run --session notes --json "What did we decide?"`
}

// job is one prompt on its way to an answer.
type job struct {
	session   string
	agent     string
	workspace string
	// namesWorkspace says that a flag gave the workspace, which is otherwise the present folder.
	namesWorkspace bool
	message        event.Message
	// isStored says that the server has the message.
	isStored bool
	// progress is nil unless a person is watching.
	progress *progress
}

func (c runCommand) Run(sig signals) error {
	opts, err := c.options(slog.LevelWarn)
	if err != nil {
		return err
	}
	j, err := c.newJob(sig.first)
	if err != nil {
		return err
	}
	opts.Command, opts.Session = host.RunCommand, j.session
	link, err := host.NewLink(sig.first, opts)
	if err != nil {
		return err
	}
	conn := link.Conn()
	var res result
	err = conn.Use(sig.second, func(ctx context.Context) (err error) {
		res, err = j.run(ctx, sig.first, conn)
		return err
	})
	if err == nil {
		err = c.finish(j, res, sig.first.Err() != nil, conn.Host != nil)
	} else if j.isStored && sig.first.Err() == nil && !errors.Is(err, event.ErrNotFound) {
		notef("the prompt is stored in session %s, and its work can go on there; running it again would do that work twice", j.session)
	}
	if conn.Host != nil {
		err = errors.Join(err, conn.Host.Shutdown(sig.second))
	}
	return err
}

func (c runCommand) newJob(ctx context.Context) (*job, error) {
	words := c.Prompt
	if len(words) == 0 && !isTerminal(os.Stdin) {
		words = []string{"-"}
	}
	warnOfUnreadInput(words)
	prompt, err := messageText(ctx, words)
	if err != nil {
		return nil, err
	}
	if strings.TrimSpace(prompt) == "" {
		return nil, exitWith(exitUsage, `there is no prompt; give one, as in: steerway run "Summarise the README"`)
	}
	workspace, err := c.workspace()
	if err != nil {
		return nil, err
	}
	j := &job{
		session:        cmp.Or(c.Session, time.Now().Format("run-20060102-150405-")+randomWord(6)),
		agent:          c.Agent,
		workspace:      workspace,
		namesWorkspace: c.Workspace != "",
		message:        event.Message{ID: newMessageID(), Text: prompt, Mode: event.Followup},
	}
	j.progress = newProgress(j.session, j.message.ID)
	return j, nil
}

// run sends the prompt and waits for what becomes of it. The end of interrupt stops the work.
func (j *job) run(ctx, interrupt context.Context, conn *host.Conn) (res result, err error) {
	session := conn.Session(j.session)
	agent, err := conn.ChooseAgent(ctx, j.session, j.agent)
	if err != nil {
		return res, err
	}
	edit := event.SettingsEdit{Agent: agent, Workspace: new(j.workspace)}
	// A tenant would keep whichever folder the command happened to be run in.
	switch before, err := session.Info(ctx); {
	case err != nil && !errors.Is(err, event.ErrNotFound):
		return res, err
	case before.Tenant != "" && !j.namesWorkspace:
		edit.Workspace = nil
	case !j.namesWorkspace:
		if err := checkMove(conn.Owner, before, j.workspace); err != nil {
			return res, err
		}
	}
	info, err := session.Configure(ctx, edit)
	if err != nil {
		return res, err
	}
	if _, isDemo := conn.Owner.Demos[info.Agent]; isDemo {
		notef("the model is the demo, whose answers are scripted; name a real one with --model, or in the config file")
	}
	if _, err := session.Send(ctx, j.message); err != nil {
		return res, err
	}
	j.isStored = true
	waiting, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(interrupt, cancel)()
	if res, err = j.awaitAsking(waiting, session, info.Seq); err == nil || interrupt.Err() == nil {
		return res, err
	}
	return j.progress.await(ctx, session, info.Seq, func() (result, error) {
		report, err := j.withdraw(ctx, session)
		if err != nil {
			return result{}, err
		}
		res, err := await(ctx, session, j.message.ID)
		res.Report = report
		return res, err
	})
}

// awaitAsking waits for the result, and puts questions to the person if there is one.
func (j *job) awaitAsking(ctx context.Context, session *client.Session, seq int64) (result, error) {
	var person asker
	for {
		res, err := j.progress.await(ctx, session, seq, func() (result, error) { return await(ctx, session, j.message.ID) })
		if err != nil || len(res.Questions) == 0 || j.progress == nil || !isTerminal(os.Stdin) {
			return res, err
		}
		if err := person.ask(ctx, session, res.Questions[0], res.seq); errors.Is(err, io.EOF) {
			return res, nil
		} else if err != nil {
			return res, err
		}
	}
}

// withdraw cancels the prompt, or stops the turn that took it and no other.
func (j *job) withdraw(ctx context.Context, session *client.Session) (*event.Report, error) {
	_, err := session.Cancel(ctx, j.message.ID)
	refusal, refused := errors.AsType[*event.Error](err)
	if !refused || refusal.Receipt == nil {
		return nil, err
	}
	if refusal.Receipt.State != event.MessageDelivered {
		return nil, nil
	}
	report, err := session.Interrupt(ctx, event.Stop{Turn: refusal.Receipt.Turn})
	if errors.Is(err, event.ErrTurnMismatch) {
		return nil, nil // it has just ended
	}
	return &report, err
}

func (c runCommand) finish(j *job, res result, interrupted, ownServer bool) error {
	if c.JSON || !j.progress.hasShownAnswer() {
		if err := res.print(c.JSON); err != nil {
			return err
		}
	}
	if res.Report != nil && !c.JSON {
		fmt.Fprintln(os.Stderr, render.Report(*res.Report, c.hint("resume", j.session)))
	}
	if !c.JSON {
		res.explain(c.hint, j.progress != nil)
		if len(res.Questions) > 0 && ownServer {
			notef("the question is stored; to answer it, open the session, or first start a server: %s, or %s", c.agentHint("chat", "--session "+j.session), c.agentHint("serve", ""))
		}
		if len(res.Scheduled)+len(res.Deferred) > 0 && ownServer {
			notef("the session still has scheduled messages or deferred calls. They are stored, and go on once a server runs: %s", c.agentHint("serve", ""))
		}
	}
	err := res.exitError()
	if err != nil && interrupted {
		rest := "--session " + j.session + " PROMPT"
		if c.Workspace != "" {
			rest = "--workspace " + shellWord(j.workspace) + " " + rest
		}
		return exitWith(exitSignal, "stopped; to go on: %s", c.agentHint("run", rest))
	}
	return err
}
