// Steerway runs AI agents that can be steered while they work, and talks to
// them. See "steerway --help".
//
// Each command is a struct of flags with a Run method, and main.go lists them. Begin at
// send.go for one that talks to a server, and at run.go for one that may start its own.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"syscall"
	"unicode/utf8"

	"github.com/alecthomas/kong"

	"github.com/steerway/steerway/internal/cli/render"
)

const description = `Talk to an AI agent while it works: steer it, queue more work, or stop it. No message is lost to a race or a restart.

Try it with no key. Talk to it in this terminal:

    steerway chat

Or start a server:

    steerway serve

Then, in another terminal:

    steerway send demo "Look around this project"
    steerway send demo --mode steer "Only the README, please"
    steerway watch demo`

type commands struct {
	Serve     serveCommand     `cmd:"" help:"Run the server."`
	Chat      chatCommand      `cmd:"" help:"Talk to the agent in this folder, and steer it while it works."`
	Run       runCommand       `cmd:"" help:"Run one turn in this folder and print the answer."`
	ACP       acpCommand       `cmd:"" name:"acp" help:"Speak the Agent Client Protocol on standard input and output, for an editor."`
	Send      sendCommand      `cmd:"" help:"Send a follow-up, a steer, context, news or a side question to a session."`
	Answer    answerCommand    `cmd:"" help:"List or answer a session's approvals, questions and forms."`
	Approvals approvalsCommand `cmd:"" help:"List or clear a session's standing approvals."`
	Stop      stopCommand      `cmd:"" help:"Stop a session's turn and report what it left behind."`
	Pause     pauseCommand     `cmd:"" help:"Let the present step finish, and start no other."`
	Resume    resumeCommand    `cmd:"" help:"Lift a pause and release the held messages."`
	Retry     retryCommand     `cmd:"" help:"Try again after a turn that failed or reached a limit."`
	Result    resultCommand    `cmd:"" help:"Give a deferred call its result."`
	Compact   compactCommand   `cmd:"" help:"Have the oldest part of a session's history summarised for the model."`
	Redact    redactCommand    `cmd:"" help:"Keep a delivered message out of later model requests."`
	History   historyCommand   `cmd:"" help:"Print a session's conversation, with the id of each message."`
	Diff      diffCommand      `cmd:"" help:"Print what the file tools changed in a turn."`
	Rewind    rewindCommand    `cmd:"" help:"Take a conversation back to before a message, with or without its files."`
	Fork      forkCommand      `cmd:"" help:"Make a session with another's settings and history."`
	Import    importCommand    `cmd:"" help:"Start a session with a conversation that took place elsewhere."`
	Sessions  sessionsCommand  `cmd:"" help:"List the sessions."`
	Rename    renameCommand    `cmd:"" help:"Give a session another title."`
	Delete    deleteCommand    `cmd:"" help:"Stop a session and erase it."`
	Agents    agentsCommand    `cmd:"" help:"List the agents that a session can be given."`
	Questions questionsCommand `cmd:"" help:"List the open approvals, questions and forms of all sessions."`
	Changes   changesCommand   `cmd:"" help:"Follow the changes of all sessions."`
	Inbox     inboxCommand     `cmd:"" help:"List, cancel or edit a session's pending messages."`
	Watch     watchCommand     `cmd:"" help:"Replay a session, then follow it."`
	Console   consoleCommand   `cmd:"" help:"Print the link to the web console, with its token."`
	Backup    backupCommand    `cmd:"" help:"Copy the data folder's database to a new file, even while a server runs."`
	Token     tokenCommand     `cmd:"" help:"Make a token that reaches some sessions, with some rights."`
	Revoke    revokeCommand    `cmd:"" help:"End the tokens that were made for a name."`
	Version   versionCommand   `cmd:"" help:"Print the version, and that of the stored format."`

	VersionFlag versionFlag `name:"version" help:"Print the version."`
}

// signals holds the contexts that the first and the second SIGINT or SIGTERM end.
type signals struct {
	first, second context.Context
}

// next returns the context that the next signal ends.
func (s signals) next() context.Context {
	if s.first.Err() != nil {
		return s.second
	}
	return s.first
}

// missingValue is how the parser says that a line ends on a flag.
var missingValue = regexp.MustCompile(`: expected .*"EOL".*`)

func main() {
	parser := kong.Must(&commands{}, append(valueReaders, kong.Name("steerway"), kong.Description(description),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, WrapUpperBound: 100}))...)
	args := os.Args[1:]
	for _, arg := range args {
		if !utf8.ValidString(arg) { // the parser would replace the bytes
			exit(exitWith(exitUsage, "the argument %.60q is not UTF-8; convert it", arg))
		}
	}
	if len(args) == 0 || args[0] == "help" {
		args = append(args[min(1, len(args)):], "--help")
	}
	command, err := parser.Parse(args)
	if err != nil {
		help := "steerway"
		if parse, is := errors.AsType[*kong.ParseError](err); is && parse.Context.Selected() != nil {
			help = parse.Context.Selected().FullPath()
		}
		exit(exitWith(exitUsage, "%v\nSee `%s --help`.", missingValue.ReplaceAllString(err.Error(), " needs a value"), help))
	}
	sig := catchSignals()
	err = command.Run(sig)
	if errors.Is(err, context.Canceled) && sig.first.Err() != nil {
		err = exitWith(exitSignal, "interrupted; what the server had accepted goes on")
	}
	exit(err)
}

func catchSignals() signals {
	caught := make(chan os.Signal, 2)
	signal.Notify(caught, os.Interrupt, syscall.SIGTERM)
	first, endFirst := context.WithCancel(context.Background())
	second, endSecond := context.WithCancel(context.Background())
	go func() {
		<-caught
		endFirst()
		<-caught
		endSecond()
		signal.Stop(caught) // a third kills
	}()
	return signals{first, second}
}

func exit(err error) {
	if err == nil {
		os.Exit(0)
	}
	notef("%v", err)
	if e, has := errors.AsType[*exitError](err); has {
		os.Exit(e.status)
	}
	os.Exit(exitFailure)
}

// notef tells the person something that is not the command's result.
func notef(format string, args ...any) {
	fmt.Fprintln(os.Stderr, "steerway:", render.Text(fmt.Sprintf(format, args...)))
}
