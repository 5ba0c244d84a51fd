package machine_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/machine"
)

// TestRandomCommands drives a tree with users, workers, clocks, results and crashes in any order.
// The invariants hold after every command; then the faults end, and all the work
// that can run must finish. A failure prints its seed; -rapid.checks runs more.
func TestRandomCommands(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := &driver{T: t, world: newWorld()}
		d.policy.ContinueOnFailure, d.policy.AutoApprove = d.chance(3), d.chance(3)
		d.policy.MaxSteps = pick(d, 3, 100)
		d.policy.Window = pick(d, 150, 100_000)
		d.policy.HasHooks, d.verdicts = d.chance(3), map[string]map[string]machine.Verdict{}
		d.policy.BuiltInLoop, d.weak = d.chance(2), d.chance(3)
		d.policy.QuestionTimeout = pick(d, 0, 0, 2*time.Second)
		if d.chance(4) {
			d.policy.Gated = []event.Effect{event.Irreversible, event.Idempotent}
		}
		_, _ = d.send(root, event.Message{ID: "first", Parts: []event.Part{{Type: event.TextPart, Text: "text"}, image}})
		// Chance alone seldom gets a tree to grow before something stops it.
		for id := root; !d.chance(3) && d.delegate(id); {
			id += "~1"
		}
		for range rapid.IntRange(20, 150).Draw(t, "commands") {
			if d.chance(3) {
				d.user(pick(d, d.ids()...))
			} else {
				d.worker(pick(d, d.busiest()...))
			}
			checkInvariants(t, d.world)
		}
		d.checkView()
		d.finishAll()
		checkInvariants(t, d.world)
		d.checkResults()
		d.checkView()
	})
}

var image = event.Part{Type: event.ImagePart, MediaType: "image/png", Data: []byte("\x89PNG\r\n\x1a\n")}

type driver struct {
	*rapid.T
	*world
	// verdicts has those of each session's hooks.
	verdicts map[string]map[string]machine.Verdict
	messages int
	started  []*startedCall
	// weak says that the model often gets stuck, and that its host often refuses.
	weak bool
}

// pick draws evenly: rapid alone favours the first choices, which starves deep states.
func pick[T any](d *driver, choices ...T) T {
	const scramble = 0x9E3779B97F4A7C15
	draw := (rapid.Uint64().Draw(d.T, "choice") + uint64(len(d.order))) * scramble
	return choices[(draw>>33)%uint64(len(choices))]
}

func (d *driver) chance(oneIn int) bool {
	return pick(d, append(make([]bool, oneIn-1), true)...)
}

func (d *driver) message() event.Message {
	if !d.chance(8) {
		d.messages++ // otherwise a repeat, or a conflict
	}
	m := event.Message{ID: fmt.Sprint("m", d.messages), Text: "text", Mode: pick(d, "", event.Followup, event.Steer, event.Steer, event.Steer, event.Inject, event.Notify)}
	m.Urgent, m.Sender = m.Mode == event.Steer && d.chance(3), pick(d, "", "ana", "bo")
	switch pick(d, "short", "short", "long", "image") {
	case "long":
		m.Text = strings.Repeat("text ", 200)
	case "image":
		m.Text, m.Parts = "", []event.Part{image}
	}
	return m
}

// busiest returns the sessions that are due, or all if none is.
func (d *driver) busiest() []string {
	if due := slices.DeleteFunc(d.ids(), func(id string) bool { return d.Session(id).Due().IsZero() }); len(due) > 0 {
		return due
	}
	return d.ids()
}

func (d *driver) recentMessage() string { return fmt.Sprint("m", d.messages-pick(d, 0, 0, 1, 2, 3)) }

func (d *driver) openCalls(id string) []*machine.Call {
	if t := d.Session(id).Turn; t != nil {
		return slices.Concat(t.Calls, t.Detached)
	}
	return nil
}

// Refusals are part of the game here, so the commands' errors are not looked at:
// Decide itself panics if a refusal changed anything.
func (d *driver) user(id string) {
	w := d.world
	if questions := d.Session(id).Questions; len(questions) > 0 && d.chance(2) {
		answer := pick(d, event.Answer{Approve: new(true)}, event.Answer{Approve: new(true)}, event.Answer{Approve: new(false)}, event.Answer{Text: "this"})
		seq := d.Session(id).Seq
		answer.Seen, answer.Sender = pick(d, 0, seq, max(seq-2, 0)), pick(d, "", "ana")
		if answer.Approve != nil {
			answer.Always, answer.Reason = d.chance(4), pick(d, "", "careful")
		}
		_, _ = decide(w, id, machine.Resolve{ID: pick(d, questions...).ID, Answer: answer, Dismiss: d.chance(8)})
		return
	}
	if s := d.Session(id); s.Turn == nil && s.Turns > 0 && d.chance(4) {
		_, _ = decide(w, id, machine.Retry{ID: fmt.Sprint("r", pick(d, 0, s.Turns))})
		return
	}
	switch pick(d, "send", "send", "send", "send", "send", "edit", "cancel", "stop", "pause", "resume", "resume", "cancel call", "crash",
		"wait", "wait", "wait", "compact", "redact", "clear approvals", "schedule", "schedule", "type", "reschedule", "result", "result", "cancel deferred",
		"rewind", "rewind", "fork", "aside", "aside") {
	case "rewind":
		d.goBack(rootOf(id))
	case "fork":
		_, _ = d.fork(rootOf(id), event.Fork{ID: "fork", Before: pick(d, "", d.enteredMessage(rootOf(id)))})
	case "aside":
		d.askOrAnswerAside(id)
	case "send":
		d.sendMessage(id, d.message())
	case "schedule":
		m := d.message()
		d.schedule(&m)
		d.sendMessage(pick(d, root, root, id), m)
	case "type":
		d.typeQuickly()
	case "reschedule":
		d.reschedule(root)
	case "result":
		d.complete()
	case "cancel deferred":
		d.cancelDeferred(id)
	case "edit":
		_, _ = decide(w, id, machine.Edit{ID: d.recentMessage(), MaxText: 100, Edit: event.Edit{
			Text: pick(d, nil, new("reworded")), Mode: pick(d, "", "", event.Steer, event.Inject, event.Followup),
			Held: pick(d, nil, nil, new(true), new(false)), Urgent: pick(d, nil, nil, nil, new(true)),
			Before: pick(d, nil, nil, nil, new(d.recentMessage())), Sender: pick(d, "", "ana"),
		}})
	case "cancel":
		_, _ = decide(w, id, machine.Cancel{ID: d.recentMessage()})
	case "stop":
		m := d.message()
		m.Mode, m.Urgent = "", false
		_, _ = d.stop(id, event.Stop{Clear: d.chance(4), Message: pick(d, nil, &m)})
	case "pause":
		_, _ = decide(w, id, machine.Pause{})
	case "resume":
		_, _ = decide(w, id, machine.Resume{})
	case "cancel call":
		if calls := d.openCalls(id); len(calls) > 0 {
			_, _ = decide(w, id, machine.CancelCall{Call: pick(d, calls...).ID})
		}
	case "compact":
		_, _ = decide(w, id, machine.RequestCompaction{})
	case "redact":
		_, _ = decide(w, id, machine.Redact{ID: pick(d, d.recentMessage(), d.enteredMessage(id))})
	case "clear approvals":
		_, _ = decide(w, id, machine.ClearApprovals{})
	case "crash":
		_, _ = decide(w, id, machine.Expire{Owner: "node"})
	case "wait":
		d.passTime(id)
	}
}

func (d *driver) worker(id string) {
	s, calls := d.session(id), d.openCalls(id)
	switch t := s.state.Turn; {
	case s.state.Lease == nil && !d.chance(6): // otherwise a worker that has lost its lease
		d.take(id)
	case len(s.state.Background) > 0 && d.chance(6):
		d.endBackground(id)
	case d.chance(30):
		_, _ = decide(d.world, id, machine.Fail{Fence: s.fence, Text: pick(d, "", "partial"), Retry: !d.chance(3), Hook: d.chance(4)})
	case s.state.Rewind != nil && t == nil:
		d.carryOutRewind(id)
	case t != nil && t.Steps > 0 && !s.state.Context.Compacting && (len(t.Calls) == 0 && !t.Requesting && d.chance(3) || d.chance(15)):
		d.leadTurn(id)
	case t != nil && t.Requesting && d.chance(10):
		_, _ = decide(d.world, id, machine.Fail{Fence: s.fence, Step: s.step, Overflow: true})
	case t != nil && t.Requesting && d.weak && d.chance(2):
		d.stumble(id)
	case s.job != nil && s.state.Context.Compacting:
		_, _ = d.endCompaction(id, pick(d, "", "summary", "summary"), d.chance(2))
	case t != nil && t.Requesting && d.chance(4):
		_, _ = decide(d.world, id, machine.BeginCall{Fence: s.fence, Step: s.step, Effect: pick(d, event.Read, event.Write)})
	case t != nil && len(t.Detached) > 0 && d.chance(8):
		target := pick(d, t.Detached...).ID
		if d.chance(4) {
			_, _ = decide(d.world, id, machine.CancelOwnCall{Fence: s.fence, Target: target})
		} else {
			_, _ = decide(d.world, id, machine.SteerSubagent{Fence: s.fence, Call: "steering", Number: len(d.order), Target: target, Text: "text", MaxText: 100})
		}
	case t != nil && t.Requesting:
		_, _ = decide(d.world, id, machine.Reply{Fence: s.fence, Step: s.step, Reply: d.reply()})
	case len(calls) > 0 && !d.chance(5):
		d.call(id, pick(d, calls[0], pick(d, calls...)))
	default:
		d.cross(id)
	}
}

// stumble ends the open request as a weak model or a strict host does.
func (d *driver) stumble(id string) {
	s := d.session(id)
	replyWith := func(reply event.Reply) {
		_, _ = decide(d.world, id, machine.Reply{Fence: s.fence, Step: s.step, Reply: reply})
	}
	switch pick(d, "refuse", "refuse", "overflow", "restart", "say nothing", "repeat") {
	case "refuse":
		refused := pick(d, event.RefusedContent, event.RefusedImages, event.RefusedImages)
		_, _ = decide(d.world, id, machine.Fail{Fence: s.fence, Step: s.step, Text: pick(d, "", "partial"), Refused: refused})
	case "overflow":
		_, _ = decide(d.world, id, machine.Fail{Fence: s.fence, Step: s.step, Overflow: true})
		if d.cross(id); s.job != nil {
			_, _ = d.endCompaction(id, "", false)
		}
	case "restart":
		_, _ = decide(d.world, id, machine.Fail{Fence: s.fence, Step: s.step, Text: "word", Retry: true})
		d.now = d.now.Add(time.Minute)
		d.take(id)
		d.cross(id)
		replyWith(event.Reply{Text: "words"})
	case "say nothing":
		for range pick(d, 1, 3) {
			replyWith(event.Reply{Text: pick(d, "", "\n"), Reasoning: pick(d, "", "thought")})
			d.cross(id)
		}
	case "repeat":
		for range pick(d, 3, 6) {
			replyWith(event.Reply{Calls: []event.Call{{Tool: "tool", Effect: event.Read}}})
			for _, c := range d.openCalls(id) {
				_, _ = decide(d.world, id, machine.Finish{Fence: s.fence, Step: c.Step, Call: c.ID, Status: event.CallFailed, Output: "output"})
			}
			d.cross(id)
		}
	}
}

func (d *driver) endBackground(id string) {
	s := d.Session(id)
	ref := machine.BackgroundRef{Log: s.Log, Call: s.Background[0].ID}
	_, _ = decide(d.world, id, machine.EndBackground{BackgroundRef: ref, Status: pick(d, event.CallCompleted, event.CallInterrupted), Output: "output"})
}

// delegate has a session's first step hand a call to a child.
func (d *driver) delegate(id string) (done bool) {
	d.take(id)
	boundary, _ := d.next(id, nil)
	verdicts := map[string]machine.Verdict{}
	for _, c := range boundary.Judge {
		verdicts[c.ID] = machine.Verdict{Version: c.Version}
	}
	_, _ = d.next(id, verdicts)
	fence := d.session(id).fence
	_, _ = decide(d.world, id, machine.Reply{Fence: fence, Step: 1, Reply: event.Reply{Calls: []event.Call{{ID: "lead", Effect: event.Read}}}})
	d.start(id, &machine.Call{Step: 1, ID: "lead"})
	_, err := decide(d.world, id, machine.Delegate{Fence: fence, Step: 1, Call: "lead", Task: "task", MaxText: 100})
	return err == nil
}

func (d *driver) reply() event.Reply {
	reply := event.Reply{Text: pick(d, "", "words")}
	if d.chance(8) {
		reply.Cut = pick(d, event.CutByStop, event.CutByUrgent, event.CutBySteer, event.CutByMaxTokens)
	}
	for range pick(d, 0, 1, 1, 2, 3) {
		reply.Calls = append(reply.Calls, event.Call{
			ID: pick(d, "", "call_0"), Tool: "tool", Approval: d.chance(3), OffersAlways: d.chance(2), Detachable: d.chance(2),
			Effect: pick(d, event.Read, event.Read, event.Write, event.Idempotent, event.Irreversible, event.Irreversible),
		})
	}
	return reply
}

func (d *driver) call(id string, c *machine.Call) {
	fence := d.session(id).fence
	switch {
	case c.Phase != "running" && !d.chance(10):
		d.start(id, c)
	case d.chance(4):
		d.deferCall(id, c)
	case d.chance(8):
		_, _ = decide(d.world, id, machine.StartBackground{Fence: fence, Call: c.ID})
	case d.chance(8):
		d.ask(id, c)
	case c.Effect == event.Read && d.chance(2):
		_, _ = decide(d.world, id, machine.Delegate{Fence: fence, Step: c.Step, Call: c.ID, Task: "task", MaxText: 100})
	default:
		status := pick(d, event.CallCompleted, event.CallCompleted, event.CallFailed, event.CallInterrupted, event.CallNotStarted)
		if status == event.CallNotStarted {
			d.disown(id, c.ID)
		}
		_, _ = decide(d.world, id, machine.Finish{Fence: fence, Step: c.Step, Call: c.ID, Status: status, Output: pick(d, "", "output")})
	}
}

func (d *driver) cross(id string) {
	if d.verdicts[id] == nil {
		d.verdicts[id] = map[string]machine.Verdict{}
	}
	boundary, _ := d.next(id, d.verdicts[id])
	if boundary.Compact != nil {
		_, _ = decide(d.world, id, machine.StartCompaction{Fence: d.session(id).fence})
	}
	for _, c := range boundary.Judge {
		d.verdicts[id][c.ID] = machine.Verdict{Version: c.Version, Rejected: d.chance(6), Text: pick(d, nil, new("rewritten"))}
	}
}

// finishAll plays people who resume and approve, and workers who go only where
// Due sends them.
func (d *driver) finishAll() {
	d.policy.HasHooks = false
	for round := 0; ; round++ {
		if round == 1000 {
			d.Fatalf("the work does not end")
		}
		before := len(d.order)
		d.now = d.now.Add(time.Minute)
		for _, id := range []string{root, "fork"} {
			_, _ = decide(d.world, id, machine.Resume{})
			for _, q := range slices.Clone(d.Session(id).Questions) {
				_, _ = decide(d.world, id, machine.Resolve{ID: q.ID, Answer: event.Answer{Approve: new(true)}})
				_, _ = decide(d.world, id, machine.Resolve{ID: q.ID, Answer: event.Answer{Text: "this"}})
			}
		}
		for _, id := range d.ids() {
			if work := d.Session(id).Background; len(work) > 0 && !work[0].Stopping.IsZero() {
				d.endBackground(id)
			}
			if !d.Session(id).WakeAt().IsZero() {
				_, _ = decide(d.world, id, machine.Tick{})
			}
			if due := d.Session(id).Due(); !due.IsZero() && !due.After(d.now) {
				d.workWell(id)
			}
		}
		if len(d.order) == before && !slices.ContainsFunc(d.ids(), func(id string) bool { return !d.Session(id).WakeAt().IsZero() }) {
			break
		}
	}
	for _, id := range d.ids() {
		view, _ := decide(d.world, id, machine.GetSession{})
		wakes := slices.ContainsFunc(view.Inbox, func(r event.Receipt) bool { return r.Mode != event.Inject })
		if view.Status != event.Idle || wakes || !d.Session(id).Due().IsZero() || id != rootOf(id) && !view.Closed || view.Rewinding || view.Aside != nil {
			d.Fatalf("session %s is stuck: %s", id, asJSON(d.Session(id)))
		}
	}
}

func (d *driver) workWell(id string) {
	s := d.session(id)
	if s.state.Lease == nil && !d.take(id) {
		d.Fatalf("session %s is due and cannot be taken", id)
	}
	if boundary, _ := d.next(id, nil); boundary.Rewind != nil {
		if err := d.finishRewind(id); err != nil {
			d.Fatalf("the rewind of %s cannot be finished: %v", id, err)
		}
		return
	} else if boundary.Compact != nil {
		_, _ = decide(d.world, id, machine.StartCompaction{Fence: s.fence})
		_, _ = d.endCompaction(id, "summary", false)
		_, _ = d.next(id, nil)
	}
	_, _ = decide(d.world, id, machine.Reply{Fence: s.fence, Step: s.step, Reply: event.Reply{Text: "done"}})
	for _, c := range d.openCalls(id) {
		if started, _ := decide(d.world, id, machine.Start{Fence: s.fence, Step: c.Step, Call: c.ID}); started.Run {
			_, _ = decide(d.world, id, machine.Finish{Fence: s.fence, Step: c.Step, Call: c.ID})
		}
	}
}
