package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/cli/host"
	"github.com/steerway/steerway/internal/cli/render"
	"github.com/steerway/steerway/internal/cli/tui"
)

type chatCommand struct {
	Session string `xor:"session" placeholder:"ID" help:"The session to open or create (default: this folder's latest)."`
	New     bool   `xor:"session" help:"Start another session in this folder."`
	agentFlag
	serverFlags
}

func (chatCommand) Help() string {
	return `Type while the agent works: Enter steers it, Tab queues a follow-up and Esc stops it. /help lists the other keys. Quit with Ctrl-C twice; the next chat in this folder continues the session.

` + ownServerHelp + `

Examples:

    steerway chat
    steerway chat --model openai-compatible/qwen3 --base-url http://127.0.0.1:8080/v1
    steerway chat --session pr-42`
}

func (c chatCommand) Run(sig signals) (err error) {
	if !isTerminal(os.Stdin) || !isTerminal(os.Stdout) {
		return exitWith(exitUsage, "chat needs a terminal; in a script or a pipe, use: %s", c.hint("run", "PROMPT"))
	}
	opts, err := c.options(slog.LevelWarn)
	if err != nil {
		return err
	}
	workspace, err := c.workspace()
	if err != nil {
		return err
	}
	if workspace, err = filepath.EvalSymlinks(workspace); err != nil {
		return err
	}
	log := &tui.Log{}
	opts.Logger = slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelWarn}))
	opts.Warn = func(format string, args ...any) {
		fmt.Fprintln(log, "steerway:", render.Text(fmt.Sprintf(format, args...)))
	}
	link, err := c.link(sig.first, opts, workspace)
	if err != nil {
		return err
	}
	defer func() {
		if own := link.Conn().Host; own != nil {
			err = errors.Join(err, own.Shutdown(sig.next()))
		}
	}()
	conn := link.Conn()
	var session event.Session
	if err := conn.Use(sig.first, func(ctx context.Context) (err error) {
		session, err = c.open(ctx, conn, link.Session, workspace)
		return err
	}); err != nil {
		return err
	}
	session, err = tui.Run(sig.first, tui.Options{
		Link: link, Session: session, Log: log, ReadAttachment: readAttachment,
		NewID: newChatID,
	})
	if err == nil {
		now := link.Options() // /model may have changed them
		c.Model, c.BaseURL, c.ContextWindow, c.MaxOutput, c.Effort = now.Model, now.BaseURL, now.ContextWindow, now.MaxOutput, now.Effort
		fmt.Println(render.Text(c.farewell(link, latestState(sig.next(), link.Conn(), session))))
	}
	return err
}

// farewellTimeout bounds the wait for a session's state once the person has quit.
const farewellTimeout = 10 * time.Second

// latestState asks for the session once more, since the chat may have ended before it
// saw what its last keys did. With no server to ask, it returns what is known.
func latestState(ctx context.Context, conn *host.Conn, known event.Session) event.Session {
	if conn.Gone() {
		return known
	}
	ctx, cancel := context.WithTimeout(ctx, farewellTimeout)
	defer cancel()
	_ = conn.Use(ctx, func(ctx context.Context) error {
		info, err := conn.Session(known.ID).Info(ctx)
		if err == nil {
			known = info
		}
		return err
	})
	return known
}

var notInID = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

// chatID is the id of a folder's first session, and the start of its others.
func chatID(workspace string) string {
	name := strings.Trim(notInID.ReplaceAllString(filepath.Base(workspace), "-"), "-")
	sum := sha256.Sum256([]byte(workspace))
	return strings.TrimPrefix(fmt.Sprintf("%.24s-%x", name, sum[:4]), "-")
}

func newChatID(workspace string) string { return chatID(workspace) + "." + randomWord(6) }

// link opens the session that the flags ask for. If that is the folder's latest and
// another command has it, the chat gets a new one.
func (c chatCommand) link(ctx context.Context, opts host.Options, workspace string) (*host.Link, error) {
	opts.Command, opts.Session = "chat", c.Session
	opts.Join = c.Session != "" && c.Workspace == ""
	if c.Session == "" && !c.New {
		opts.Session, opts.Latest = chatID(workspace), true
		link, err := host.NewLink(ctx, opts)
		held, is := errors.AsType[*host.HeldError](err)
		if !is {
			return link, err
		}
		notef("session %s is open in process %d, so this chat starts another", held.Session, held.Holder.PID)
	}
	if c.Session == "" {
		opts.Session, opts.Latest = newChatID(workspace), false
	}
	return host.NewLink(ctx, opts)
}

func (c chatCommand) open(ctx context.Context, conn *host.Conn, id, workspace string) (event.Session, error) {
	agent, err := conn.ChooseAgent(ctx, id, c.Agent)
	if err != nil {
		return event.Session{}, err
	}
	edit := event.SettingsEdit{Agent: agent, Workspace: new(workspace)}
	// Looking in on a session must not move its tools to another folder.
	if c.Session == "" || c.Workspace == "" {
		switch info, err := conn.Session(id).Info(ctx); {
		case err == nil && c.Session == "" && checkMove(conn.Owner, info, workspace) == nil:
			// The folder's latest session comes back to it, as it has no unfinished work in another.
		case err == nil && conn.Host != nil && info.Workspace == "" && info.Tenant == "" && info.Parent == "":
			// This chat's server would run it in its own folder, and leave no record of that.
			if there := conn.Host.ServedElsewhere(); there != "" && info.Model != "" {
				edit.Workspace = &there
			}
		case err == nil && agent != "":
			edit.Workspace = nil
		case !errors.Is(err, event.ErrNotFound):
			return info, err
		}
	}
	return conn.Session(id).Configure(ctx, edit)
}

// farewell says what goes on, or waits, once the chat has ended.
func (c chatCommand) farewell(link *host.Link, session event.Session) string {
	lines := []string{render.Status(session)}
	switch conn := link.Conn(); {
	case session.Status == event.Idle && len(session.Inbox)+len(session.Deferred) == 0:
	case conn.Host != nil || conn.Gone():
		lines = append(lines, "Its work is stored, and waits for the next chat or server.")
	case session.Status == event.Running || session.Status == event.Stopping:
		lines = append(lines, "Its work goes on in the server at "+conn.Owner.URL+".")
	default:
		lines = append(lines, "It waits for you in the server at "+conn.Owner.URL+".")
	}
	if link.Conn().Host != nil && len(session.Background) > 0 {
		lines = append(lines, "What runs in the background ends with this chat, and is not started again.")
	}
	// The session is named, since another chat may have the folder's latest by then.
	return strings.Join(append(lines, "To come back: "+c.agentHint("chat", "--session "+shellWord(session.ID))), "\n")
}
