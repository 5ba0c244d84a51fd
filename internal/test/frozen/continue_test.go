package frozen

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/store"
)

// sequel is what becomes of one frozen session.
type sequel struct {
	scene
	t      *testing.T
	frozen log

	mu       sync.Mutex
	text     strings.Builder
	runs     []string
	requests []steerway.Request
}

// carryOn runs every frozen session to its end, and returns an account of it.
func carryOn(t *testing.T, db store.Store) string {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	var all []*sequel
	byID := map[string]*sequel{}
	for _, l := range logs(t, db) {
		byID[l.ID] = &sequel{t: t, frozen: l}
		all = append(all, byID[l.ID])
	}
	model := func(ctx context.Context, req steerway.Request, emit func(steerway.Chunk)) (event.Reply, error) {
		s := byID[req.Session]
		s.mu.Lock()
		defer s.mu.Unlock()
		s.requests = append(s.requests, req)
		return obey(ctx, req, emit)
	}
	work := func(_ context.Context, tool string, call *steerway.Call) error {
		s := byID[call.Session]
		s.mu.Lock()
		defer s.mu.Unlock()
		s.runs = append(s.runs, fmt.Sprintf("%s %s with the key %s", tool, call.Input, call.Key))
		return nil
	}
	// A runtime gives the frozen worker one lease's time to come back.
	rt := must(steerway.New(steerway.Config{Store: withLastingLeases(db), Agents: []steerway.Agent{agent(model, work), graph}, Lease: 3 * time.Second}))
	defer rt.Close()

	for _, s := range all {
		s.scene = scene{Session: rt.Session(s.frozen.ID), ctx: ctx, rt: rt}
		fmt.Fprintf(&s.text, "\n# %s\n", s.ID())
		// A turn that a crash cut off goes on by itself, and a timer may have fired, so
		// neither has a steady state yet.
		if s.frozen.Owner == "" && s.frozen.WakeAt.IsZero() {
			s.note("as frozen", must(s.Info(ctx)))
		}
	}
	for _, s := range all {
		if s.frozen.Parent == "" {
			s.finish()
		}
	}
	var account strings.Builder
	for _, s := range all {
		s.repeatRequests()
		s.describe()
		account.WriteString(s.text.String())
	}
	return strings.TrimPrefix(account.String(), "\n")
}

// lasting lets only the frozen leases run out, however slow the test is.
type lasting struct {
	store.Store
	store.Timers
}

func withLastingLeases(db store.Store) store.Store {
	wrapped := lasting{db, db.(store.Timers)}
	if bus, shared := db.(store.Bus); shared {
		return struct {
			lasting
			store.Bus
		}{wrapped, bus}
	}
	return wrapped
}

func (s lasting) Renew(ctx context.Context, owner string, ttl time.Duration) error {
	if ttl > 0 {
		ttl = patience
	}
	return s.Store.Renew(context.WithoutCancel(ctx), owner, ttl)
}

// finish gives the session what it waits for, and then one more turn.
func (s *sequel) finish() {
	info := must(s.Info(s.ctx))
	if len(info.Background) > 0 {
		await[*event.BackgroundEnded](s.scene, s.frozen.Seq) // its process is gone
	}
	for _, question := range info.Questions {
		answer := event.Answer{Text: "release"}
		switch question.Kind {
		case event.ApprovalQuestion:
			answer = event.Answer{Approve: new(true), Seen: info.Seq}
		case event.FormQuestion:
			answer = event.Answer{Values: json.RawMessage(`{"count":1}`)}
		}
		check(s.Answer(s.ctx, question.ID, answer))
	}
	for _, m := range info.Inbox {
		if !m.DeliverAt.IsZero() {
			must(s.Edit(s.ctx, m.ID, event.Edit{Delay: new(0.0)}))
		}
	}
	for _, call := range info.Deferred {
		s.done(must(s.Complete(s.ctx, event.Result{Key: call.Key, Status: event.CallFailed, Output: "Declined."})).ID)
	}
	must(s.Resume(s.ctx))
	if s.frozen.Agent == "external" {
		s.work()
		return
	}
	s.send("new", event.Followup, "Are you still there?")
	if receipt := must(s.Wait(s.ctx, "new", event.UntilDone)); receipt.State != event.MessageCompleted {
		s.t.Errorf("%s does not go on: %+v", s.ID(), receipt)
	}
}

// work takes over from the worker that was in the middle of a call.
func (s *sequel) work() {
	lease := s.take("")
	open := must(lease.Next(s.ctx, 0))
	call := open.Reply.Calls[0].ID
	s.note("the next worker is given", open.Reply)
	s.note("and starts its call", must(lease.Start(s.ctx, open.Step, call)))
	check(lease.Finish(s.ctx, open.Step, call, event.CallCompleted, "refunded"))
	next := must(lease.Next(s.ctx, 0))
	s.entries("history for the worker", next.History)
	must(lease.Reply(s.ctx, next.Step, event.Reply{Text: "Done."}))
	must(lease.Next(s.ctx, 0))
}

// repeatRequests makes each request of the frozen log again, as a late retry would.
func (s *sequel) repeatRequests() {
	before := must(s.Info(s.ctx))
	for _, e := range s.frozen.events {
		switch body := e.Body.(type) {
		case *event.InboxAccepted:
			s.repeatSend(body)
		case *event.StopRequested:
			s.note("stop "+body.ID+" again", must(s.Interrupt(s.ctx, event.Stop{ID: body.ID})))
		case *event.QuestionClosed:
			if body.Resolution == event.Dismissed {
				check(s.Dismiss(s.ctx, body.ID, body.Sender))
			} else if err := s.Answer(s.ctx, body.ID, body.Answer); body.Resolution != event.Expired {
				check(err)
			} else if !errors.Is(err, event.ErrQuestionClosed) {
				s.t.Errorf("%s takes an answer to %s, which has expired: %v", s.ID(), body.ID, err)
			}
		case *event.RewindRequested:
			report, err := s.Rewind(s.ctx, event.Rewind{ID: body.ID, Before: body.Before, Files: body.Files})
			s.note(fmt.Sprintf("rewind %s again (failed: %t)", body.ID, err != nil), report)
		case *event.AsideAsked:
			s.note("side question again", must(s.Send(s.ctx, event.Message{ID: body.ID, Mode: event.Aside, Text: body.Text})))
		case *event.TurnStarted:
			if body.Retry != "" {
				must(s.Retry(s.ctx, body.Retry))
			}
		}
	}
	for _, name := range []string{"parked", "released", "ended", "crashed"} {
		if id := before.Metadata[name]; id != "" {
			boundary, err := must(s.rt.Lease(id)).Next(s.ctx, 0)
			if !errors.Is(err, event.ErrLeaseLost) {
				check(err)
			}
			s.note(fmt.Sprintf("next on the %s lease (lost: %t)", name, err != nil), boundary)
		}
	}
	if after := must(s.Info(s.ctx)).Seq; after != before.Seq {
		s.t.Errorf("repeats added %d events to %s", after-before.Seq, s.ID())
	}
}

func (s *sequel) repeatSend(sent *event.InboxAccepted) {
	s.note("receipt", must(s.Receipt(s.ctx, sent.ID)))
	if sent.Result != nil && sent.Result.Status != event.CallUnknown {
		result := event.Result{Key: strings.TrimSuffix(sent.ID, "~result"), Status: sent.Result.Status, Output: sent.Text, Sender: sent.Sender}
		if receipt, err := s.Complete(s.ctx, result); err != nil || !receipt.Repeat {
			s.t.Errorf("%s does not know the result %s as a repeat: %v", s.ID(), sent.ID, err)
		}
	}
	if sent.Origin != (event.Origin{}) {
		return // no client sent it
	}
	message := event.Message{ID: sent.ID, Sender: sent.Sender, Urgent: sent.Urgent, DeliverAt: sent.DeliverAt, Debounce: sent.Debounce, Parts: slices.Clone(sent.Parts)}
	switch {
	case sent.Stop != "":
		message.Mode = event.Interrupt
	case sent.Held:
		message.Target, message.Wake = event.NextTurn, new(false)
	case !sent.Defaulted:
		message.Mode = sent.Mode
	}
	if sent.Parts == nil {
		message.Text = sent.Text
	}
	for i, part := range message.Parts {
		if part.Type != event.TextPart {
			message.Parts[i] = event.Part{Type: part.Type, Name: part.Name, MediaType: part.MediaType, Data: must(s.Image(s.ctx, part.Digest)).Data}
		}
	}
	if receipt, err := s.Send(s.ctx, message); err != nil || !receipt.Repeat {
		s.t.Errorf("%s does not know %s as a repeat: %v", s.ID(), sent.ID, err)
	}
	message.Text, message.Parts = "Other words.", nil
	if _, err := s.Send(s.ctx, message); !errors.Is(err, event.ErrIDConflict) {
		s.t.Errorf("%s takes other words under %s: %v", s.ID(), sent.ID, err)
	}
}

func (s *sequel) describe() {
	info := must(s.Info(s.ctx))
	if info.Status != event.Idle || len(info.Inbox)+len(info.Questions)+len(info.Deferred) > 0 || info.Closed != (info.Parent != "") {
		s.t.Errorf("%s has not come to its end: %+v", s.ID(), info)
	}
	for n := 1; n <= info.Turn; n++ {
		s.note("turn", must(s.Turn(s.ctx, n)))
	}
	s.entries("transcript", must(s.Transcript(s.ctx, event.TranscriptQuery{Limit: 1000})).Entries)

	s.mu.Lock()
	defer s.mu.Unlock()
	for _, run := range s.runs {
		fmt.Fprintln(&s.text, "ran:", run)
	}
	fmt.Fprintln(&s.text, "model requests:", len(s.requests))
	if len(s.requests) > 0 {
		s.note("the first one's instructions", s.requests[0].Instructions)
		s.entries("its history", s.requests[0].History)
	}
}

func (s *sequel) entries(title string, entries []event.Entry) {
	fmt.Fprintf(&s.text, "%s:\n", title)
	for _, entry := range entries {
		label := "  stored"
		if entry.Seq > s.frozen.Seq {
			// Where a new event lands depends on timing.
			label, entry.ID, entry.Seq = "  new", "", 0
		}
		s.note(label, entry)
	}
}

func (s *sequel) note(label string, value any) {
	s.text.WriteString(label + ": ")
	encoder := json.NewEncoder(&s.text)
	encoder.SetEscapeHTML(false)
	check(encoder.Encode(value))
}
