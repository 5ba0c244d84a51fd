package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/steerway/steerway/client"
	"github.com/steerway/steerway/internal/cli/host"
)

// commonFlags are those of every command.
type commonFlags struct {
	Data string `type:"path" placeholder:"DIR" help:"The data folder (default: $XDG_STATE_HOME/steerway, or ~/.local/state/steerway)."`
}

// hint spells out a command that reaches the same data folder.
func (f commonFlags) hint(command, rest string) string {
	if f.Data != "" {
		command += " --data " + shellWord(f.Data)
	}
	return strings.TrimSpace("steerway " + command + " " + rest)
}

var plainWord = regexp.MustCompile(`^[\w./:@-]+$`)

func shellWord(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// serverFlags are those of a command that may run a server.
type serverFlags struct {
	commonFlags
	Addr          string         `placeholder:"HOST:PORT" help:"Where to listen (default: 127.0.0.1:7420). Port 0 takes a free one."`
	CORSOrigins   []string       `name:"cors-origin" placeholder:"ORIGIN" help:"Let pages from this origin, such as https://app.example.com, call the server. Repeat it for more."`
	Config        string         `type:"path" placeholder:"FILE" help:"A YAML file of agents and limits (default: $XDG_CONFIG_HOME/steerway/config.yaml, or ~/.config/steerway/config.yaml)."`
	Model         string         `placeholder:"PROVIDER/NAME" help:"The default agent's model. PROVIDER is anthropic, openai, gemini, deepseek, openrouter or mistral, whose key is read from a variable such as ANTHROPIC_API_KEY; ollama; or openai-compatible. The default is the one that the session remembers, or the config file's, or demo, which is scripted."`
	BaseURL       string         `placeholder:"URL" help:"The model's API, such as http://127.0.0.1:8080/v1, in place of the provider's own or of a variable such as ANTHROPIC_BASE_URL. For openai-compatible it is needed, and the key, if any, is read from STEERWAY_API_KEY."`
	ContextWindow string         `placeholder:"TOKENS" help:"The model's context window (default: what its host reports, or else 128000). History is summarised before it fills."`
	MaxOutput     string         `placeholder:"TOKENS" help:"The most that one reply may take, with its reasoning."`
	Effort        string         `placeholder:"LEVEL" help:"How hard the model reasons: none, minimal, low, medium, high, xhigh or max, as far as it has that level."`
	Workspace     string         `type:"path" placeholder:"DIR" help:"The folder that the agent's tools work in (default: this one)."`
	AutoApprove   bool           `help:"Run commands and other calls without asking. They can change any of your files."`
	Lease         time.Duration  `placeholder:"DURATION" help:"How long a silent server keeps its turns (default: 10s)."`
	Grace         *time.Duration `placeholder:"DURATION" help:"How long running tools get to finish at shutdown (default: 10s)."`
}

const ownServerHelp = `Its flags, config and environment apply to its own sessions alone, and any number of chat, run and acp commands work at once. A session that you open again keeps its model, unless --model names another. If "steerway serve" runs on the data folder, that does the work instead, and a flag that it was not started with is refused.`

func (f serverFlags) workspace() (string, error) {
	path, err := filepath.Abs(f.Workspace)
	if err != nil {
		return "", err
	}
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return "", fmt.Errorf("--workspace: %s is not a folder", path)
	}
	return path, nil
}

func (f serverFlags) options(level slog.Level) (host.Options, error) {
	if f.Grace != nil && *f.Grace < 0 {
		return host.Options{}, exitWith(exitUsage, "--grace cannot be negative; use 0s for none")
	}
	folder, err := host.FolderAt(f.Data)
	return host.Options{
		Folder: folder, Addr: f.Addr, Lease: f.Lease, Grace: f.Grace, Warn: notef,
		CORSOrigins: f.CORSOrigins,
		Config:      f.Config, Model: f.Model, BaseURL: f.BaseURL, Workspace: f.Workspace, AutoApprove: f.AutoApprove,
		ContextWindow: f.ContextWindow, MaxOutput: f.MaxOutput, Effort: f.Effort,
		Logger: slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level})),
	}, err
}

// agentHint spells out a command that runs the same agents. Hints end up in logs, so an
// address that may hold a password or a key is left for the person to fill in.
func (f serverFlags) agentHint(command, rest string) string {
	if strings.ContainsAny(f.BaseURL, "@?") {
		f.BaseURL = "URL"
	}
	var flags []string
	for _, flag := range [][2]string{
		{"--config", f.Config}, {"--model", f.Model}, {"--base-url", f.BaseURL},
		{"--context-window", f.ContextWindow}, {"--max-output", f.MaxOutput}, {"--effort", f.Effort},
	} {
		if flag[1] != "" {
			flags = append(flags, flag[0], shellWord(flag[1]))
		}
	}
	return f.hint(command, strings.Join(append(flags, rest), " "))
}

// clientFlags are those of a command that talks to a server.
type clientFlags struct {
	commonFlags
	URL  string `env:"STEERWAY_URL" placeholder:"URL" help:"A server other than the data folder's. Set STEERWAY_TOKEN to its token. Default: $$${env}."`
	JSON bool   `help:"Print JSON."`
}

func (f clientFlags) connect() (*host.Conn, error) { return f.connectFor("") }

// connectFor connects to a server, and prefers the one that runs session.
func (f clientFlags) connectFor(session string) (*host.Conn, error) {
	folder, err := host.FolderAt(f.Data)
	if err != nil {
		return nil, err
	}
	return host.Connect(folder, f.URL, session)
}

// useStored makes requests that need no model, and so work whether or not a server runs.
// They go to the server that runs session, if there is one.
func (f clientFlags) useStored(ctx context.Context, session string, do func(context.Context, *host.Conn) error) error {
	folder, err := host.FolderAt(f.Data)
	if err != nil {
		return err
	}
	conn, err := host.ConnectOrOpen(ctx, folder, f.URL, session)
	if err != nil {
		return err
	}
	err = conn.Use(ctx, func(ctx context.Context) error { return do(ctx, conn) })
	return errors.Join(err, conn.Close(ctx))
}

func (f clientFlags) hint(command, rest string) string {
	if f.URL != "" {
		command += " --url " + shellWord(f.URL)
	}
	return f.commonFlags.hint(command, rest)
}

// print writes a command's result: value under --json, and otherwise words.
func (f clientFlags) print(value any, words string) error {
	if f.JSON {
		return printJSON(value)
	}
	_, err := fmt.Println(words)
	return err
}

// sessionFlags are those of a command about one session.
type sessionFlags struct {
	Session string `arg:"" help:"The session's id: letters, digits and ._:@-"`
	clientFlags
}

func (f sessionFlags) connect() (*host.Conn, error) { return f.connectFor(f.Session) }

// useForWork makes a request that gives the session work, and so needs a running server. It warns
// if that server will not run the work.
func (f sessionFlags) useForWork(ctx context.Context, do func(context.Context, *client.Session) error) error {
	conn, err := f.connect()
	if err != nil {
		return err
	}
	unattended := conn.CheckRuns(ctx, f.Session)
	err = conn.Use(ctx, func(ctx context.Context) error { return do(ctx, conn.Session(f.Session)) })
	if err == nil && unattended != nil {
		notef("%v", unattended)
	}
	return err
}

// use is useStored for the command's session.
func (f sessionFlags) use(ctx context.Context, do func(context.Context, *client.Session) error) error {
	return f.useStored(ctx, f.Session, func(ctx context.Context, conn *host.Conn) error { return do(ctx, conn.Session(f.Session)) })
}
