package render_test

import (
	"fmt"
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

// timelineOf returns what a timeline prints for some updates, and gives hints that name the seq seen.
func timelineOf(t *testing.T, updates ...event.Update) string {
	t.Helper()
	var out strings.Builder
	timeline := render.NewTimeline(&out, "s")
	timeline.Hint = func(q event.Question) string { return fmt.Sprint("seen ", render.Seen(q)) }
	for _, u := range updates {
		if err := timeline.Show(u); err != nil {
			t.Fatal(err)
		}
	}
	return out.String()
}

func equal(t *testing.T, got, want string) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func text(kind event.DeltaKind, text string) event.Update {
	return event.Update{Text: &event.TextView{Kind: kind, Call: "c", Text: text}}
}

func accepted(text string) event.Update {
	m := event.Receipt{ID: "m", Mode: event.Steer, Content: event.Content{Text: text}}
	return event.Update{Message: &event.MessageView{Receipt: m, Change: event.ChangeAccepted}}
}

func TestATimelineShowsDiffsBackgroundWorkAndMessagesWithoutWords(t *testing.T) {
	equal(t, timelineOf(t,
		accepted(""),
		event.Update{},
		event.Update{Call: &event.CallView{Change: event.ChangeEnded, Status: event.CallCompleted, Files: []event.FileChange{
			{Path: "a", Change: event.FileModified, Diff: "--- a\n+++ a\n@@ -1 +1 @@\n--- old\r\n+new\x1b[2J\r\n"},
			{Path: "empty", Change: event.FileCreated},
		}}},
		event.Update{Note: &event.NoteView{Text: "It failed.\n\x1b[2J", Warning: true, Detail: "no port\n", Background: &event.CallReport{ID: "c2"}}},
	), `+ steer m accepted: (words not shown)
    modified a
    ┆ @@ -1 +1 @@
    ┆ --- old
    ┆ +new\x1b[2J
    created empty
! It failed. \x1b[2J  [c2]
    ┆ no port
`)
}

func TestACommandsOutputIsShownOnceAndInert(t *testing.T) {
	const rest = "\x1b[2J\x1b[?25l\x1b[1;31m\x1b[K!\x1b[m\x1b[K\n"
	call := event.Call{ID: "c", Tool: "run_command"}
	ended := event.Update{Call: &event.CallView{Call: call, Change: event.ChangeEnded, Status: event.CallCompleted, Detached: true, Output: "one\ntwo" + rest}}
	equal(t, timelineOf(t,
		text(event.OutputDelta, "one\ntwo"),
		event.Update{Call: &event.CallView{Call: call, Change: event.ChangeDetached}},
		text(event.OutputDelta, rest),
		ended,
	), `    ┆ one
    ┆ two
  • run_command is still running, in the background  [c]
    ┆ \x1b[2J!
  • run_command completed  [c]
`)
	equal(t, timelineOf(t, ended), "    ┆ one\n    ┆ two\\x1b[2J!\n  • run_command completed  [c]\n")
}

func TestAReplyIsShownOnceAndCannotImitateTheTimeline(t *testing.T) {
	const whole, want = "One two.\n── turn 1 completed", "  │ One two.\n  │ ── turn 1 completed\n"
	reply := func(text string) event.Update { return event.Update{Reply: &event.ReplyView{Text: text}} }
	equal(t, timelineOf(t, text(event.TextDelta, whole[:4]), text(event.ReasoningDelta, "thinking it over"), text(event.TextDelta, whole[4:]), reply(whole)), want)
	equal(t, timelineOf(t, reply(whole)), want)
	equal(t, timelineOf(t, text(event.TextDelta, whole), reply("One")), want)
	equal(t, timelineOf(t, text(event.TextDelta, "Else"), reply(whole)), "  │ Else\n"+want)
}

func TestADraftIsNamedOnceAndInert(t *testing.T) {
	draft := func(index int, tool, gist string) event.Update {
		return event.Update{Draft: &event.DraftView{Index: index, Tool: tool, Gist: gist}}
	}
	equal(t, timelineOf(t,
		draft(0, "write_file", ""),
		draft(0, "write_file", "a\x1b[2J\nb"),
		draft(1, "run_command", ""),
		accepted("no"),
		draft(1, "run_command", "make"),
		event.Update{Reply: &event.ReplyView{Words: "cut short"}},
		draft(0, "read_file", ""),
	), `  … writing write_file a\x1b[2J b
  … writing run_command
+ steer m accepted: no
  … writing run_command make
  (cut short)
  … writing read_file`)
}

func TestAQuestionIsShownAgainOnlyWhenItsSteersChange(t *testing.T) {
	q := event.Question{ID: "q", Session: "s", Kind: event.ApprovalQuestion, Tool: "run_command", Input: []byte(`{"command":"make"}`)}
	open := func(steers ...event.WaitingSteer) event.Update {
		q := q
		q.Steers = steers
		return event.Update{Session: &event.Session{Questions: []event.Question{q}}}
	}
	opened := event.Update{Question: &event.QuestionView{Question: q}}
	closed := event.Update{Question: &event.QuestionView{Question: q, Resolution: event.Answered, Words: "approved"}}
	const asked = "? approval q: allow this run_command call?\n  ? $ make\n"
	equal(t, timelineOf(t, opened, closed), asked+"· q approved\n")
	equal(t, timelineOf(t, opened, open(), open(), open(event.WaitingSteer{Seq: 7, Text: "wait"}), closed), asked+"seen 0\n"+asked+
		"! An unread steer waits. If you approve, the call runs before the model reads it:\n  > wait\nseen 7\n· q approved\n")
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

func TestOnlyAHeldFollowUpIsSaidToWaitForAResumeAlone(t *testing.T) {
	var out strings.Builder
	timeline := render.NewTimeline(&out, "s")
	for _, mode := range []event.Mode{event.Followup, event.Steer} {
		if err := timeline.Show(event.Update{Message: &event.MessageView{Change: event.ChangeHeld, Receipt: event.Receipt{ID: "m", Mode: mode, Held: true}}}); err != nil {
			t.Fatal(err)
		}
	}
	if diff := cmp.Diff("· m held: it waits for a resume\n· m held: it waits for a resume, or the next message\n", out.String()); diff != "" {
		t.Error(diff)
	}
}

func TestADiffShowsAChangeOfTabsOrLineEndings(t *testing.T) {
	for diff, want := range map[string]string{
		"-a\r\n+a\n":               "-a␍|+a",
		"-\tmake\n+    make\n":     "-␉make|+    make",
		"+// no\rrun()\n":          "+// no␍run()",
		"-\ta\r\n+\t\ta\r\n b\r\n": "-\ta|+\t\ta| b",
	} {
		equal(t, strings.Join(render.WholeDiff(event.FileChange{Diff: diff}), "|"), want)
	}
}

func TestAListSaysWhyASessionNeedsAttention(t *testing.T) {
	for status, want := range map[event.Status]string{
		event.Running: "running (a subagent is paused)", event.Paused: "paused (a question is open)", event.Waiting: "waiting",
	} {
		equal(t, render.StatusOf(event.Overview{Status: status, Attention: true}), want)
	}
}
