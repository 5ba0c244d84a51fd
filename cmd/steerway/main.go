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
	Chat  chatCommand  `cmd:"" group:"Run an agent:" help:"Talk to the agent in this folder, and steer it while it works."`
	Run   runCommand   `cmd:"" group:"Run an agent:" help:"Run one turn in this folder and print the answer."`
	Serve serveCommand `cmd:"" group:"Run an agent:" help:"Run a server that stays, with the web console and the HTTP API."`
	ACP   acpCommand   `cmd:"" group:"Run an agent:" name:"acp" help:"Run the agent for an editor that speaks the Agent Client Protocol."`

	Send      sendCommand      `cmd:"" group:"Direct a session:" help:"Send a message: a follow-up, a steer, context or a side question."`
	Answer    answerCommand    `cmd:"" group:"Direct a session:" help:"List or answer a session's approvals, questions and forms."`
	Inbox     inboxCommand     `cmd:"" group:"Direct a session:" help:"List, cancel or edit a session's pending messages."`
	Stop      stopCommand      `cmd:"" group:"Direct a session:" help:"Stop a session's turn and report what it left behind."`
	Pause     pauseCommand     `cmd:"" group:"Direct a session:" help:"Let the present step finish, and start no other."`
	Resume    resumeCommand    `cmd:"" group:"Direct a session:" help:"Lift a pause and release the held messages."`
	Retry     retryCommand     `cmd:"" group:"Direct a session:" help:"Try again after a turn that failed or reached a limit."`
	Result    resultCommand    `cmd:"" group:"Direct a session:" help:"Give the result of a call that a tool handed to another system."`
	Approvals approvalsCommand `cmd:"" group:"Direct a session:" help:"List or end the approvals that were given with \"always\"."`
	Compact   compactCommand   `cmd:"" group:"Direct a session:" help:"Have the oldest part of a session's history summarised for the model."`

	Sessions  sessionsCommand  `cmd:"" group:"Look at sessions:" help:"List or search the sessions."`
	History   historyCommand   `cmd:"" group:"Look at sessions:" help:"Print a session's conversation, with the id of each message."`
	Diff      diffCommand      `cmd:"" group:"Look at sessions:" help:"Print what the file tools changed in a turn."`
	Watch     watchCommand     `cmd:"" group:"Look at sessions:" help:"Replay a session, then follow it."`
	Questions questionsCommand `cmd:"" group:"Look at sessions:" help:"List the open approvals, questions and forms of all sessions."`
	Changes   changesCommand   `cmd:"" group:"Look at sessions:" help:"Print a line whenever any session starts or ends a turn, or asks a question."`
	Console   consoleCommand   `cmd:"" group:"Look at sessions:" help:"Print the link to the web console, with its token."`

	Rewind rewindCommand `cmd:"" group:"Go back, and tidy up:" help:"Take a conversation back to before a message, with or without its files."`
	Fork   forkCommand   `cmd:"" group:"Go back, and tidy up:" help:"Make a session with another's settings and history."`
	Import importCommand `cmd:"" group:"Go back, and tidy up:" help:"Start a session with a conversation that took place elsewhere."`
	Redact redactCommand `cmd:"" group:"Go back, and tidy up:" help:"Hide a message from the model from now on."`
	Rename renameCommand `cmd:"" group:"Go back, and tidy up:" help:"Give a session another title."`
	Delete deleteCommand `cmd:"" group:"Go back, and tidy up:" help:"Stop a session and erase it."`

	Agents  agentsCommand  `cmd:"" group:"Look after a server:" help:"List the agents that a session can be given."`
	Token   tokenCommand   `cmd:"" group:"Look after a server:" help:"Make a token that reaches some sessions, with some rights."`
	Revoke  revokeCommand  `cmd:"" group:"Look after a server:" help:"End the tokens that were made for a name."`
	Backup  backupCommand  `cmd:"" group:"Look after a server:" help:"Copy the data folder's database to a new file, even while a server runs."`
	Version versionCommand `cmd:"" group:"Look after a server:" help:"Print the version, and that of the stored format."`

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
