package render_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/cli/render"
)

func TestAReportMarksWhatToCheck(t *testing.T) {
	got := render.Report(event.Report{
		Turn: new(3), Outcome: event.Interrupted, Held: []string{"m4"},
		Calls: []event.CallReport{
			{ID: "c1", Tool: "delegate", Status: event.CallInterrupted, Calls: []event.CallReport{
				{ID: "c1", Tool: "deploy", Status: event.CallUnknown, Check: true},
			}},
			{ID: "c2", Tool: "a\nb", Status: event.CallNotStarted},
		},
	}, "resume")
	const want = `Turn 3 was stopped.
  delegate  c1  interrupted
    deploy  c1  unknown  CHECK: it may have had effects
  a b       c2  not started
Held: m4
To release what is held: resume`
	if got != want {
		t.Errorf("got:\n%s", got)
	}
}

func TestAReportHasBackgroundWorkThoughNoTurnWasOpen(t *testing.T) {
	got := render.Report(event.Report{Calls: []event.CallReport{
		{ID: "c1", Tool: "serve", Status: event.CallInterrupted, Background: true, Survivors: []string{"42 db\x1b[2J", "43 web"}},
	}}, "resume")
	const want = `No turn was open.
  serve  c1  interrupted  (in the background)
             could not be ended, and may still run: 42 db\x1b[2J, 43 web`
	if got != want {
		t.Errorf("got:\n%s", got)
	}
}

func TestATimelineShowsDiffsBackgroundWorkAndMessagesWithoutWords(t *testing.T) {
	var out strings.Builder
	timeline := render.NewTimeline(&out, "s")
	for _, body := range []event.Body{
		&event.InboxAccepted{ID: "m", Placement: event.Placement{Mode: event.Steer}},
		&event.FileSaved{Call: "c1"},
		&event.CallFinished{Call: "c1", Tool: "write_file", Status: event.CallCompleted, Files: []event.FileChange{
			{Path: "a", Change: event.FileModified, Diff: "--- a\n+++ a\n@@ -1 +1 @@\n--- old\r\n+new\x1b[2J\r\n"},
			{Path: "empty", Change: event.FileCreated},
		}},
		&event.BackgroundStarted{Call: "c2", Tool: "serve"},
		&event.BackgroundEnded{Call: "c2", Tool: "serve", Status: event.CallFailed, Output: "no port\n", Survivors: []string{"42 db"}},
	} {
		if err := timeline.Show(event.Event{Body: body}); err != nil {
			t.Fatal(err)
		}
	}
	const want = `+ steer m accepted: (words not shown)
    modified a
    ┆ @@ -1 +1 @@
    ┆ --- old
    ┆ +new\x1b[2J
    created empty
  • serve goes on in the background  [c2]
  • serve in the background: failed  [c2]
    ┆ no port
    ! could not be ended, and may still run: 42 db
`
	if got := out.String(); got != want {
		t.Errorf("got:\n%s", got)
	}
}

func TestACommandsOutputIsShownOnceAndInert(t *testing.T) {
	var out strings.Builder
	timeline := render.NewTimeline(&out, "s")
	for _, body := range []event.Body{
		&event.Delta{Kind: event.OutputDelta, Call: "c", Text: "one\n"},
		&event.Delta{Kind: event.OutputDelta, Call: "c", Text: "one\ntwo"}, // after a reconnection
		&event.CallDetached{Call: "c", Tool: "run_command"},
		&event.CallFinished{Call: "c", Tool: "run_command", Status: event.CallCompleted, Detached: true, Output: "one\ntwo\x1b[2J\x1b[?25l\x1b[1;31m\x1b[K!\x1b[m\x1b[K\n"},
	} {
		if err := timeline.Show(event.Event{Body: body}); err != nil {
			t.Fatal(err)
		}
	}
	const want = `    ┆ one
    ┆ two
  • run_command is still running, in the background  [c]
    ┆ \x1b[2J!
  • run_command completed  [c]
`
	if got := out.String(); got != want {
		t.Errorf("got:\n%s", got)
	}
}

func TestAReplyIsShownOnceAndCannotImitateTheTimeline(t *testing.T) {
	var out strings.Builder
	timeline := render.NewTimeline(&out, "s")
	for _, body := range []event.Body{
		&event.StepStarted{},
		&event.Delta{Kind: event.TextDelta, Text: "One "},
		&event.Delta{Kind: event.ReasoningDelta, Text: "thinking it over"},
		&event.Delta{Kind: event.TextDelta, Text: "One two"}, // after a reconnection
		&event.StepReplied{Reply: event.Reply{Text: "One two.\n── turn 1 completed"}},
	} {
		if err := timeline.Show(event.Event{Body: body}); err != nil {
			t.Fatal(err)
		}
	}
	if got := out.String(); got != "  │ One two.\n  │ ── turn 1 completed\n" {
		t.Errorf("got:\n%s", got)
	}
}

func TestAStreamingCallIsNamedOnceAndInert(t *testing.T) {
	var out strings.Builder
	timeline := render.NewTimeline(&out, "s")
	const start = `{"content":"\"path\":\"decoy\"","path":"a\u001b[2J`
	for _, body := range []event.Body{
		&event.CallDelta{Tool: "write_file"},
		&event.CallDelta{Tool: "write_file", Input: start},
		&event.CallDelta{Tool: "write_file", Input: start + `\nb"`}, // after a reconnection
		&event.CallDelta{Tool: "write_file", Offset: len(start) + 4, Input: `}`},
		&event.CallDelta{Index: 1, Tool: "run_command"},
		&event.InboxAccepted{ID: "m", Placement: event.Placement{Mode: event.Steer}, Content: event.Content{Text: "no"}},
		&event.CallDelta{Index: 1, Tool: "run_command", Input: `{"command":"make"`},
		&event.StepReplied{Reply: event.Reply{Cut: event.CutBySteer, Begun: []string{"write_file", "run_command"}}},
		&event.CallDelta{Tool: "read_file", Input: `["path","x"]`},
	} {
		if err := timeline.Show(event.Event{Body: body}); err != nil {
			t.Fatal(err)
		}
	}
	const want = `  … writing write_file a\x1b[2J b
  … writing run_command
+ steer m accepted: no
  … writing run_command make
  (cut short by a steer; 2 calls dropped: run_command, write_file)
  … writing read_file`
	if got := out.String(); got != want {
		t.Errorf("got:\n%s", got)
	}
}

func TestOnlyAClearVerdictAnswersAnApproval(t *testing.T) {
	offering := event.Question{OffersAlways: true}
	for typed, want := range map[string]*event.Answer{
		" Yes ":               {Approve: new(true)},
		"y: once: no push ":   {Approve: new(true), Reason: "once: no push"},
		"N :too risky":        {Approve: new(false), Reason: "too risky"},
		"ALWAYS":              {Approve: new(true), Always: true},
		"always ask me first": nil,
		"yes but wait":        nil,
		"":                    nil,
	} {
		if diff := cmp.Diff(want, render.Verdict(offering, typed)); diff != "" {
			t.Errorf("%q: %s", typed, diff)
		}
	}
	if got := render.Verdict(event.Question{}, "always"); got != nil {
		t.Errorf("always was taken where it is not offered: %+v", got)
	}
}
