//go:build unix

package workspace_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/steerwaytest"
	"github.com/steerway/steerway/store/sqlite"
	"github.com/steerway/steerway/tool/workspace"
)

// conversation is a session of the real runtime, in its first turn.
type conversation struct {
	*steerway.Session
	t     *testing.T
	model *steerwaytest.Model
	first string
}

func (s session) converse(answers ...steerwaytest.ModelFunc) conversation {
	t := s.t
	tools, err := workspace.Tools(s.opts)
	must(t, err)
	db, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "db"))
	must(t, err)
	model := steerwaytest.NewModel(answers...)
	rt, err := steerway.New(steerway.Config{Store: db, Agents: []steerway.Agent{
		{Model: model, Tools: tools, AutoApprove: s.opts.Allow == nil, MoreInstructions: workspace.Instructions(s.opts)},
	}})
	must(t, err)
	t.Cleanup(func() { must(t, rt.Close()) })
	receipt, err := rt.Session("s").Followup(t.Context(), "Begin.")
	must(t, err)
	return conversation{rt.Session("s"), t, model, receipt.ID}
}

func command(line string) event.Call { return steerwaytest.Call("run_command", args{"command": line}) }

// awaitOutput returns the id of the first call that prints, once it has.
func (c conversation) awaitOutput() string {
	for e, err := range c.Events(c.t.Context(), 0) {
		must(c.t, err)
		if delta, ok := e.Body.(*event.Delta); ok && delta.Kind == event.OutputDelta {
			return delta.Call
		}
	}
	return ""
}

func (c conversation) turn() event.Turn {
	turn, err := c.Turn(c.t.Context(), 1)
	must(c.t, err)
	return turn
}

func (c conversation) completesWith(want ...event.CallStatus) {
	c.t.Helper()
	_, err := c.Wait(c.t.Context(), c.first, event.UntilDone)
	must(c.t, err)
	turn := c.turn()
	if turn.Outcome != event.Completed || !slices.EqualFunc(turn.Calls, want, func(c event.CallReport, s event.CallStatus) bool { return c.Status == s }) {
		c.t.Fatalf("the turn is %+v, want it completed with %v", turn, want)
	}
}

// told checks that the model's latest request has each text once, and returns it.
func (c conversation) told(texts ...string) string {
	c.t.Helper()
	requests := c.model.Requests()
	var all strings.Builder
	for _, entry := range requests[len(requests)-1].History {
		fmt.Fprintln(&all, entry.Text)
	}
	for _, text := range texts {
		if n := strings.Count(all.String(), text); n != 1 {
			c.t.Errorf("the model was told %q %d times: %.2000s", text, n, all.String())
		}
	}
	return all.String()
}

// hold makes the pipe "go", at which a command waits with "read _ <go".
func (s session) hold() (release func()) {
	must(s.t, syscall.Mkfifo(s.path("go"), 0o600))
	return func() { must(s.t, os.WriteFile(s.path("go"), []byte("\n"), 0o600)) }
}

func TestAStoppedCommandIsReportedWithItsOutput(t *testing.T) {
	s := newSession(t, nil)
	c := s.converse(steerwaytest.Say("", command("echo x >made; echo wrote it; sleep 600")), steerwaytest.Say("I see."))
	c.awaitOutput()
	report, err := c.Interrupt(t.Context(), event.Stop{})
	must(t, err)
	if len(report.Calls) != 1 || report.Calls[0].Status != event.CallInterrupted || !report.Calls[0].Check {
		t.Errorf("the report is %+v", report)
	}
	s.holds("made", "x\n")
	next, err := c.Followup(t.Context(), "What happened?")
	must(t, err)
	_, err = c.Wait(t.Context(), next.ID, event.UntilDone)
	must(t, err)
	c.told("wrote it", "began and was stopped")
}

func TestNoProcessOutlivesTheStopReport(t *testing.T) {
	s := newSession(t, nil)
	checkAllDead := s.lifeline()
	c := s.converse(steerwaytest.Say("", command("exec 3>alive; sleep 600 & trap '' TERM; sleep 600 & echo began; wait")))
	c.awaitOutput()
	report, err := c.Interrupt(t.Context(), event.Stop{})
	checkAllDead()
	if err != nil || report.Calls[0].Status != event.CallInterrupted {
		t.Errorf("the report is %+v, %v", report, err)
	}
}

func TestASteerSkipsTheCallsAfterARunningCommand(t *testing.T) {
	s := newSession(t, nil)
	release := s.hold()
	c := s.converse(steerwaytest.Say("",
		command("echo began; read _ <go; echo finished"), command("echo >second"),
		steerwaytest.Call("write_file", args{"path": "third", "content": "x"}),
	), steerwaytest.Say("Understood."))
	c.awaitOutput()
	_, err := c.Steer(t.Context(), "Change nothing.")
	must(t, err)
	release()
	c.completesWith(event.CallCompleted, event.CallSkipped, event.CallSkipped)
	c.told("began\nfinished", "Change nothing.")
	s.lacks("second")
	s.lacks("third")
}

func TestAnUrgentSteerDetachesACommand(t *testing.T) {
	s := newSession(t, nil)
	release, answering := s.hold(), steerwaytest.NewHold()
	c := s.converse(steerwaytest.Say("", command("echo began; read _ <go; echo real result")),
		answering.Before(steerwaytest.Say("Still building.")), steerwaytest.Say("Built."))
	c.awaitOutput()
	_, err := c.Send(t.Context(), event.Message{Text: "How is it going?", Urgent: true})
	must(t, err)
	<-answering.Reached()
	c.told("[still running]", "How is it going?")
	answering.Release()
	for e, err := range c.Events(t.Context(), 0) {
		must(t, err)
		if e.Seq > 0 && c.turn().Text == "Still building." {
			break
		}
	}
	if turn := c.turn(); turn.Outcome != "" {
		t.Fatalf("the turn ended before its command: %+v", turn)
	}
	release()
	c.completesWith(event.CallCompleted)
	c.told("began\nreal result")
}

func TestALoopLeftInTheBackgroundIsEnded(t *testing.T) {
	s := newSession(t, nil)
	checkAllDead := s.lifeline()
	c := s.converse(steerwaytest.Say("", command("exec 3>alive; trap '' TERM; while :; do echo again; done &")), steerwaytest.Say("Done."))
	c.completesWith(event.CallCompleted)
	checkAllDead()
	if told := c.told("they were ended"); len(told) > 33<<10 {
		t.Errorf("the model got %d bytes", len(told))
	}
}

func TestCancellingOneCommandLetsTheTurnGoOn(t *testing.T) {
	s := newSession(t, nil)
	checkAllDead := s.lifeline()
	c := s.converse(steerwaytest.Say("", command("exec 3>alive; echo so far; sleep 600"), command("echo the next")), steerwaytest.Say("Done."))
	must(t, c.CancelCall(t.Context(), c.awaitOutput()))
	c.completesWith(event.CallCancelled, event.CallCompleted)
	checkAllDead()
	c.told("so far\n", "the next\n")
}

func TestOnlyAnAllowedCommandRunsUnasked(t *testing.T) {
	s := newSession(t, map[string]string{"AGENTS.md": "Be brief."})
	s.opts.Allow = []string{"touch"}
	c := s.converse(steerwaytest.Say("", command("touch 'a b'"), command("touch c; touch d")))
	receipt, err := c.Wait(t.Context(), c.first, event.UntilDone)
	must(t, err)
	if info, err := c.Info(t.Context()); err != nil || len(info.Questions) != 1 {
		t.Errorf("no approval was asked for: %+v, %+v, %v", receipt, info, err)
	}
	s.holds("a b", "")
	s.lacks("c")
	if got := c.model.Requests()[0].Instructions; !strings.Contains(got, "Be brief.") {
		t.Errorf("the instructions are %q", got)
	}
}
