package machine_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/machine"
	"github.com/steerway/steerway/internal/view"
)

// stage is a world whose root is driven a step at a time, with every command expected to succeed.
type stage struct {
	*testing.T
	*world
	*session
}

func newStage(t *testing.T) stage {
	w := newWorld()
	return stage{T: t, world: w, session: w.session(root)}
}

func (s stage) ok(_ any, err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// begin opens the first step of a turn for a new message.
func (s stage) begin(id string) {
	s.Helper()
	s.ok(s.send(root, event.Message{ID: id, Text: id}))
	s.take(root)
	s.ok(s.next(root, nil))
}

// reply ends the open step's request, starts the reply's calls, and goes on if it has none.
func (s stage) reply(text string, calls ...event.Call) {
	s.Helper()
	s.ok(decide(s.world, root, machine.Reply{Fence: s.fence, Step: s.step, Reply: event.Reply{Text: text, Calls: calls}}))
	for _, c := range calls {
		s.ok(decide(s.world, root, machine.Start{Fence: s.fence, Step: s.step, Call: c.ID}))
	}
	if len(calls) == 0 {
		s.ok(s.next(root, nil))
	}
}

func (s stage) finish(call string, status event.CallStatus) {
	s.Helper()
	s.ok(decide(s.world, root, machine.Finish{Fence: s.fence, Step: s.step, Call: call, Status: status, Output: "output"}))
	s.ok(s.next(root, nil))
}

func (s stage) fail(fail machine.Fail) {
	s.Helper()
	fail.Fence, fail.Step = s.fence, s.step
	s.ok(decide(s.world, root, fail))
}

// serve leaves work in the background, and opens the next step.
func (s stage) serve() (exit func(output string)) {
	s.reply("", event.Call{ID: "serve", Tool: "tool"})
	s.ok(decide(s.world, root, machine.StartBackground{Fence: s.fence, Call: "serve"}))
	s.finish("serve", event.CallCompleted)
	return func(output string) {
		ref := machine.BackgroundRef{Log: s.state.Log, Call: "serve"}
		s.ok(decide(s.world, root, machine.EndBackground{BackgroundRef: ref, Status: event.CallCompleted, Output: output}))
	}
}

func (s stage) wantInHistory(text string, want bool) {
	s.Helper()
	entries := s.history()
	if slices.ContainsFunc(entries, func(e event.Entry) bool { return strings.Contains(e.Text, text) }) != want {
		s.Errorf("history should have %q: %t; it is %s", text, want, asJSON(entries))
	}
}

func TestRefusalOmitsAResultThatCameDuringTheReplyBefore(t *testing.T) {
	s := newStage(t)
	s.begin("answered")
	s.serve()("flagged")
	s.reply("It runs.")
	s.begin("next")
	s.fail(machine.Fail{Refused: event.RefusedContent})
	s.wantInHistory("flagged", false)
	s.wantInHistory("answered", true)
}

func TestRefusalKeepsAResultThatCameDuringTheRefusedRequest(t *testing.T) {
	s := newStage(t)
	s.begin("task")
	s.serve()("never sent")
	s.fail(machine.Fail{Refused: event.RefusedContent})
	s.wantInHistory("never sent", true)
}

func TestRefusalOmitsWhatAFailedSubagentWasTold(t *testing.T) {
	const child = root + "~1"
	s := newStage(t)
	s.begin("task")
	s.reply("", event.Call{ID: "lead", Tool: "tool", Effect: event.Read})
	s.ok(decide(s.world, root, machine.Delegate{Fence: s.fence, Step: 1, Call: "lead", Task: "task", MaxText: 100}))
	s.ok(s.send(child, event.Message{ID: "steer", Mode: event.Steer, Text: "flagged"}))
	for _, id := range []string{child, root} {
		s.take(id)
		boundary, err := s.next(id, nil)
		s.ok(boundary, err)
		s.ok(decide(s.world, id, machine.Fail{Fence: s.world.session(id).fence, Step: boundary.Step, Refused: event.RefusedContent}))
	}
	s.wantInHistory("flagged", false)
}

func TestCallsThatDifferInALongNumberAreNoRepeat(t *testing.T) {
	s := newStage(t)
	s.begin("task")
	for n := range 3 {
		id := fmt.Sprint("c", n)
		s.reply("", event.Call{ID: id, Tool: "tool", Input: fmt.Appendf(nil, `{"id":123456789012345678%d}`, n)})
		s.finish(id, event.CallFailed)
	}
	s.wantInHistory("same way", false)
}

func TestBlankReplyIsNoPartOfTheAnswer(t *testing.T) {
	s := newStage(t)
	s.begin("task")
	s.ok(s.send(root, event.Message{ID: "news", Mode: event.Inject, Text: "news"}))
	s.reply("Seven.")
	s.reply("\n")
	turn, err := decide(s.world, root, machine.GetTurn{Number: 1})
	if s.ok(turn, err); turn.Text != "Seven." || turn.Last != "Seven." {
		t.Errorf("the text is %q, and the last reply %q", turn.Text, turn.Last)
	}
}

func TestViewGivesTheReasonOfAFailureOnce(t *testing.T) {
	for name, fail := range map[string]func(stage){
		"for good":     func(s stage) { s.fail(machine.Fail{Reason: "boom"}) },
		"with a retry": func(s stage) { s.fail(machine.Fail{Reason: "boom", Retry: true}) },
		"during a stop": func(s stage) {
			s.ok(s.stop(root, event.Stop{}))
			s.fail(machine.Fail{Reason: "boom"})
		},
		"by an overflow": func(s stage) {
			s.policy.Window = 0
			s.fail(machine.Fail{Reason: "boom", Overflow: true})
		},
		"in the compaction after an overflow": func(s stage) {
			s.fail(machine.Fail{Overflow: true})
			s.ok(s.next(root, nil))
			s.ok(decide(s.world, root, machine.StartCompaction{Fence: s.fence}))
			s.ok(decide(s.world, root, machine.FinishCompaction{Fence: s.fence, Reason: "boom"}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t)
			s.begin("task")
			fail(s)
			var shown []string
			reader := view.Reader{Grant: event.Grant{Scopes: []event.Scope{event.ScopeInspect}}, SessionID: root}
			for frame, err := range view.Follow(context.Background(), source{s.world, root, s.log}, reader, event.ViewQuery{Until: s.state.Seq}) {
				s.ok(frame, err)
				for _, u := range frame.Updates {
					if u.Note != nil {
						shown = append(shown, u.Note.Text, u.Note.Detail)
					} else if u.Turn != nil {
						shown = append(shown, u.Turn.Words)
					}
				}
			}
			if strings.Count(strings.Join(shown, " "), "boom") != 1 {
				t.Errorf("a person is shown %q", shown)
			}
		})
	}
}

func TestSecondRefusalOmitsTheReasonOfADenial(t *testing.T) {
	s := newStage(t)
	s.begin("task")
	s.reply("", event.Call{ID: "deploy", Tool: "tool", Approval: true})
	s.ok(decide(s.world, root, machine.Resolve{ID: s.state.Questions[0].ID, Answer: event.Answer{Approve: new(false), Reason: "flagged"}}))
	s.take(root)
	s.ok(s.next(root, nil))
	s.fail(machine.Fail{Refused: event.RefusedContent})
	s.wantInHistory("flagged", true)
	s.begin("next")
	s.fail(machine.Fail{Refused: event.RefusedContent})
	s.wantInHistory("flagged", false)
}
