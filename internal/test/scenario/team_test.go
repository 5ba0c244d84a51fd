package scenario

import (
	"context"
	"slices"
	"strings"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/steerwaytest"
	"github.com/steerway/steerway/tool/handoff"
)

var (
	yes = event.Answer{Approve: new(true)}
	no  = event.Answer{Approve: new(false)}
)

// scripts holds each session's answers, under the text of its first message.
type scripts map[string][]steerwaytest.ModelFunc

// startTeam runs an agent that can ask and delegate, and sends it "task". The
// model picks its answer by the replies already in history, so a request that is
// made again gets the same one. Past its script it says "TASK done".
func (h *harness) startTeam(team scripts) {
	h.Helper()
	h.openTeam(team)
	h.send(event.Followup, "task")
}

func (h *harness) openTeam(team scripts) {
	h.Helper()
	h.agent.Tools = append(h.agent.Tools, handoff.AskHuman(), handoff.RequestUserInput(), handoff.Delegate())
	h.agent.Model = steerwaytest.ModelFunc(func(ctx context.Context, req steerway.Request, emit func(steerway.Chunk)) (event.Reply, error) {
		h.mu.Lock()
		h.record(req)
		h.mu.Unlock()
		task := withRole(req.History, event.UserRole)[0].Text
		if replies := len(withRole(req.History, event.AssistantRole)); replies < len(team[task]) {
			return team[task][replies](ctx, req, emit)
		}
		return say(task+" done")(ctx, req, emit)
	})
	h.open()
}

// startCalls runs a turn whose first reply has these calls.
func (h *harness) startCalls(calls ...event.Call) {
	h.Helper()
	h.startTeam(scripts{"task": {say("", calls...)}})
}

func withRole(entries []event.Entry, role event.Role) []event.Entry {
	return slices.DeleteFunc(slices.Clone(entries), func(e event.Entry) bool { return e.Role != role })
}

// named makes a call whose id is the name of its tool.
func named(tool string) event.Call { return withID(tool, call(tool)) }

func withID(id string, c event.Call) event.Call {
	c.ID = id
	return c
}

// delegate makes a delegation whose id is its task.
func delegate(task string) event.Call {
	return withID(task, steerwaytest.Call("delegate", map[string]string{"task": task}))
}

func askHuman(question string) event.Call {
	return withID("ask", steerwaytest.Call("ask_human", map[string]string{"question": question}))
}

// heldTool gives the agent a tool that waits at the hold it returns.
func (h *harness) heldTool(name string, effect event.Effect) *steerwaytest.Hold {
	hold := newHold()
	h.tool(name, effect, hold.Wait)
	return hold
}

func (h *harness) lastTool() *steerway.Tool { return &h.agent.Tools[len(h.agent.Tools)-1] }

// guardedTool gives the agent an irreversible tool that needs approval.
func (h *harness) guardedTool(name string) {
	h.tool(name, event.Irreversible, nil)
	h.lastTool().Approval = steerway.Always
}

// in points the harness at another session while f runs.
func (h *harness) in(session string, f func()) {
	h.Helper()
	own := h.s.ID()
	h.s = h.rt.Session(session)
	f()
	h.s = h.rt.Session(own)
}

// child returns the session that serves the delegation of a task.
func (h *harness) child(task string) string {
	h.Helper()
	settle()
	for _, d := range h.info().Delegations {
		if d.ID == task {
			return d.Session
		}
	}
	h.Fatalf("%q was not delegated", task)
	return ""
}

// question returns the one question on which the session comes to rest.
func (h *harness) question() event.Question {
	h.Helper()
	settle()
	info := h.info()
	equal(h, "open questions", len(info.Questions), 1)
	equal(h, "status", info.Status, event.Waiting)
	return info.Questions[0]
}

func (h *harness) answer(answer event.Answer) {
	h.Helper()
	h.ok(h.s.Answer(h.ctx, h.question().ID, answer))
}

// yesAsSeen approves for a person who has the session, as it is now, in view.
func (h *harness) yesAsSeen() event.Answer {
	h.Helper()
	return event.Answer{Approve: new(true), Seen: h.info().Seq}
}

// finished checks that turn 1 completes, and what its last request held after
// the task and the first reply.
func (h *harness) finished(want ...string) event.Turn {
	h.Helper()
	turn := h.firstTurnEnded(event.Completed)
	h.saw(append([]string{"task", ">"}, want...)...)
	return turn
}

// told counts the entries of the latest request that hold text.
func (h *harness) told(text string) (times int) {
	h.Helper()
	for _, e := range h.lastRequest() {
		if strings.Contains(e.Text, text) {
			times++
		}
	}
	return times
}

func (h *harness) isAt(status event.Status) {
	h.Helper()
	settle()
	equal(h, "status of "+h.s.ID(), h.info().Status, status)
}

// race makes two requests, the second while the first is being committed, as an
// event of the given type.
func (h *harness) race(eventType string, first, second func() error) (firstErr, secondErr error) {
	commit := h.holdCommit(eventType)
	one := background(h, func() (any, error) { return nil, first() })
	h.reach(commit)
	two := background(h, func() (any, error) { return nil, second() })
	commit.Release()
	_, firstErr = one()
	_, secondErr = two()
	return firstErr, secondErr
}

func (h *harness) answering(q event.Question, answer event.Answer) func() error {
	return func() error { return h.s.Answer(h.ctx, q.ID, answer) }
}

func (h *harness) steering() func() error {
	return func() error {
		_, err := h.s.Steer(h.ctx, "wait")
		return err
	}
}

// tree shows a report, each subagent's calls indented under its delegation.
func tree(calls []event.CallReport) (all []string) {
	for i, status := range statuses(calls) {
		all = append(all, calls[i].ID+": "+status)
		for _, line := range tree(calls[i].Calls) {
			all = append(all, "  "+line)
		}
	}
	return all
}
