package scenario

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/steerwaytest"
)

var (
	say     = steerwaytest.Say
	newHold = steerwaytest.NewHold
)

func call(tool string) event.Call { return steerwaytest.Call(tool, struct{}{}) }

func reply(r event.Reply) steerwaytest.ModelFunc {
	return func(context.Context, steerway.Request, func(steerway.Chunk)) (event.Reply, error) { return r, nil }
}

// breakOff streams text and then fails.
func breakOff(text string, err error) steerwaytest.ModelFunc {
	return func(_ context.Context, _ steerway.Request, emit func(steerway.Chunk)) (event.Reply, error) {
		emit(steerway.Chunk{Text: text})
		return event.Reply{}, err
	}
}

// tool gives the agent a tool whose runs are noted. Unless wait is nil or fails,
// it waits for that, and its result is "NAME done".
func (h *harness) tool(name string, effect event.Effect, wait func(context.Context) error) {
	h.agent.Tools = append(h.agent.Tools, steerway.Tool{Name: name, Effect: effect, Run: func(ctx context.Context, _ *steerway.Call) (string, error) {
		h.mu.Lock()
		h.runs = append(h.runs, name)
		h.mu.Unlock()
		if wait != nil {
			if err := wait(ctx); err != nil {
				return "", err
			}
		}
		return name + " done", nil
	}})
}

// deaf waits at a hold, whatever becomes of its context.
func (h *harness) deaf(hold *steerwaytest.Hold) func(context.Context) error {
	return func(context.Context) error { return hold.Wait(h.ctx) }
}

// send uses a message's text as its id.
func (h *harness) send(mode event.Mode, texts ...string) (r event.Receipt) {
	h.Helper()
	for _, text := range texts {
		var err error
		r, err = h.s.Send(h.ctx, event.Message{ID: text, Text: text, Mode: mode})
		h.ok(err)
	}
	return r
}

func (h *harness) wait(id string, want event.MessageState) event.Receipt {
	h.Helper()
	r, err := h.s.Wait(h.ctx, id, event.UntilDone)
	h.ok(err)
	if r.State != want {
		turn, _ := h.s.Turn(h.ctx, r.Turn)
		h.Fatalf("want %s, got %+v in the turn %+v", want, r, turn)
	}
	return r
}

// ask runs a whole turn.
func (h *harness) ask(text string) {
	h.Helper()
	h.send(event.Followup, text)
	h.wait(text, event.MessageCompleted)
}

func (h *harness) completedAt(id string, turn, step int) {
	h.Helper()
	r := h.wait(id, event.MessageCompleted)
	equal(h, "turn and step of "+id, []int{r.Turn, r.Step}, []int{turn, step})
}

func (h *harness) stop(stop event.Stop) event.Report {
	h.Helper()
	report, err := h.s.Interrupt(h.ctx, stop)
	h.ok(err)
	return report
}

func (h *harness) info() event.Session {
	h.Helper()
	info, err := h.s.Info(h.ctx)
	h.ok(err)
	return info
}

// firstTurnEnded checks how turn 1 has ended once everything has settled.
func (h *harness) firstTurnEnded(want event.Outcome) event.Turn {
	h.Helper()
	settle()
	turn, err := h.s.Turn(h.ctx, 1)
	h.ok(err)
	if turn.Outcome != want {
		h.Fatalf("want the outcome %q, got %+v", want, turn)
	}
	return turn
}

// holds checks that the session comes to rest with just these messages, all held.
func (h *harness) holds(ids ...string) {
	h.Helper()
	settle()
	info := h.info()
	var held []string
	for _, r := range info.Inbox {
		equal(h, r.ID+" is held", r.Held, true)
		held = append(held, r.ID)
	}
	equal(h, "inbox", held, ids)
	equal(h, "status", info.Status, event.Idle)
}

func (h *harness) ran(tools ...string) {
	h.Helper()
	h.mu.Lock()
	defer h.mu.Unlock()
	equal(h, "tools run", h.runs, tools)
}

func (h *harness) requestsOf(session string) [][]event.Entry {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.requests[session])
}

func (h *harness) asked(times int) {
	h.Helper()
	equal(h, "model requests", len(h.requestsOf(h.s.ID())), times)
}

func (h *harness) lastRequest() []event.Entry {
	h.Helper()
	requests := h.requestsOf(h.s.ID())
	if len(requests) == 0 {
		h.Fatal("the model was never asked")
	}
	return requests[len(requests)-1]
}

// saw checks the latest request, which holds all the earlier ones.
func (h *harness) saw(want ...string) {
	h.Helper()
	equal(h, "the last request", lines(h.lastRequest()), want)
}

// remarks matches what a lead is told that people said, and picks out the last words.
var remarks = regexp.MustCompile(`(?s)\n\n\[People said this.*"(.*)"\]$`)

// lines shows a user's text bare, the model's after "> ", a result after "= "
// (its status, unless it completed) and any notice as "!".
func lines(entries []event.Entry) (all []string) {
	for _, e := range entries {
		switch {
		case e.Role == event.UserRole:
			all = append(all, e.Text)
		case e.Role == event.AssistantRole:
			all = append(all, strings.TrimSpace("> "+e.Text))
		case e.Role == event.NoticeRole:
			all = append(all, "!")
		case e.Status == event.CallCompleted:
			all = append(all, "= "+remarks.ReplaceAllString(e.Text, " + $1"))
		default:
			all = append(all, "= "+string(e.Status))
		}
	}
	return all
}

func statuses(calls []event.CallReport) (all []string) {
	for _, c := range calls {
		line := string(c.Status)
		if c.Check {
			line += ", check"
		}
		all = append(all, line)
	}
	return all
}

// log returns the session's stored events, and checks that they have no gap.
func (h *harness) log() (events []event.Event) {
	h.Helper()
	last := h.info().Seq
	for e, err := range h.s.Events(h.ctx, 0) {
		h.ok(err)
		if e.Seq == 0 {
			continue
		}
		events = append(events, e)
		equal(h, "seq", e.Seq, int64(len(events)))
		if e.Seq == last {
			break
		}
	}
	return events
}

func types(events []event.Event) (all []string) {
	for _, e := range events {
		all = append(all, e.Body.Type())
	}
	return all
}

// watch follows a session, and returns the way to read what has come so far.
func (h *harness) watch(s *steerway.Session, after int64) func() []event.Event {
	var events []event.Event
	background(h, func() (any, error) {
		for e, err := range s.Events(h.ctx, after) {
			if err != nil {
				return nil, err
			}
			h.mu.Lock()
			events = append(events, e)
			h.mu.Unlock()
		}
		return nil, nil
	})
	return func() []event.Event {
		settle()
		h.mu.Lock()
		defer h.mu.Unlock()
		return slices.Clone(events)
	}
}
