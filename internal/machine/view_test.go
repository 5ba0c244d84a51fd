package machine_test

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/machine"
	"github.com/steerway/steerway/internal/view"
)

// source shows a session of the world to package view.
type source struct {
	world *world
	id    string
	log   []event.Event
}

func (s source) Events(ctx context.Context, after int64) iter.Seq2[event.Event, error] {
	return func(yield func(event.Event, error) bool) {
		for _, e := range s.log[after:] {
			if !yield(e, nil) {
				return
			}
		}
		<-ctx.Done()
	}
}

func (s source) Receipt(_ context.Context, id string) (event.Receipt, error) {
	return decide(s.world, s.id, machine.GetReceipt{ID: id})
}

func (s source) AbridgedInfo(context.Context, int) (event.Session, error) {
	return decide(s.world, s.id, machine.GetSession{})
}

// screen is what a front end has that keeps the last update about each subject.
type screen struct {
	messages map[string]event.Receipt
	calls    map[string]event.CallStatus
	// resolved has what became of the calls that were handed over, which notes tell.
	resolved  map[string]event.CallStatus
	questions map[string]bool
	turns     map[int]event.TurnView
	// others has every update but those of messages, which may show later words.
	others []string
}

// watch reads the view up to each of the seqs in turn, and resumes from its cursor each time.
func (d *driver) watch(s source, reader view.Reader, seqs ...int64) screen {
	shown := screen{messages: map[string]event.Receipt{}, calls: map[string]event.CallStatus{}, questions: map[string]bool{}, turns: map[int]event.TurnView{}}
	shown.resolved = map[string]event.CallStatus{}
	cursor := ""
	for _, until := range seqs {
		for frame, err := range view.Follow(context.Background(), s, reader, event.ViewQuery{After: cursor, Until: until}) {
			if err != nil {
				d.Fatalf("the view of %s after %q: %v", s.id, cursor, err)
			}
			cursor = frame.Cursor
			for _, u := range frame.Updates {
				switch {
				case u.Message != nil:
					shown.messages[u.Message.ID] = u.Message.Receipt
					continue
				case u.Aside != nil:
					shown.messages[u.Aside.ID] = u.Aside.Receipt
					continue
				case u.Session != nil:
					continue
				case u.Call != nil:
					shown.calls[u.Call.ID] = u.Call.Status
				case u.Question != nil:
					shown.questions[u.Question.ID] = u.Question.Resolution == ""
				case u.Note != nil && u.Note.Deferred != nil && u.Note.Deferred.Session == s.id:
					shown.resolved[u.Note.Deferred.Call] = u.Note.Deferred.Status
				case u.Turn != nil:
					shown.turns[u.Turn.Turn] = *u.Turn
				}
				shown.others = append(shown.others, asJSON(u))
			}
		}
	}
	return shown
}

// checkView holds the view of every session to the machine's own answers, under every
// scope that may read, and across resumes at points that chance picks.
func (d *driver) checkView() {
	for _, id := range d.ids() {
		s := source{world: d.world, id: id, log: d.session(id).log}
		end := int64(len(s.log))
		for _, grant := range []event.Grant{
			{Scopes: []event.Scope{event.ScopeInspect}},
			{Name: "eve", Scopes: []event.Scope{event.ScopeRead}},
			{Name: "ana", Scopes: []event.Scope{event.ScopeRead, event.ScopeSend, event.ScopeApprove}},
			{Name: "bo", Scopes: []event.Scope{event.ScopeRead, event.ScopeAnswer, event.ScopeControl}},
		} {
			reader := view.Reader{Grant: grant, SessionID: id}
			var seqs []int64
			for seq := int64(1); seq < end; seq += int64(pick(d, 1, 2, 7, 20)) {
				seqs = append(seqs, seq)
			}
			whole, resumed := d.watch(s, reader, end), d.watch(s, reader, append(seqs, end)...)
			if !slices.Equal(whole.others, resumed.others) {
				d.Fatalf("%s sees %s differently when resuming at %v:\n%v\n%v", grant.Name, id, seqs, whole.others, resumed.others)
			}
			d.compareScreen(s, reader, whole)
			d.compareScreen(s, reader, resumed)
		}
	}
}

// messageOf returns the id of the message that an event brings to its session, if it brings one.
func messageOf(body event.Body) string {
	switch b := body.(type) {
	case *event.InboxAccepted:
		return b.ID
	case *event.AsideAsked:
		return b.ID
	case *event.HistoryImported:
		return b.Entry.Message
	}
	return ""
}

func (d *driver) compareScreen(s source, reader view.Reader, shown screen) {
	same := func(what string, got, want any) {
		if asJSON(got) != asJSON(want) {
			d.Fatalf("%q sees %s of %s as\n%s\nand the machine has\n%s", reader.Name, what, s.id, asJSON(got), asJSON(want))
		}
	}
	for _, e := range s.log {
		if id := messageOf(e.Body); id != "" {
			want, _ := s.Receipt(context.Background(), id)
			got := shown.messages[id]
			// No event of this log says either.
			want = reader.Receipt(want)
			want.WaitingOn, want.Retracted, got.Retracted = "", false, false
			same("message "+id, got, want)
		}
	}
	session, _ := s.AbridgedInfo(context.Background(), 0)
	for id, open := range shown.questions {
		same("question "+id, open, slices.ContainsFunc(session.Questions, func(q event.Question) bool { return q.ID == id }))
	}
	for n := 1; n <= session.Turn; n++ {
		want, _ := decide(d.world, s.id, machine.GetTurn{Number: n})
		want = reader.Turn(want)
		got := shown.turns[n]
		same(fmt.Sprint("the outcome of turn ", n), got.Outcome, want.Outcome)
		if want.Outcome != "" {
			same(fmt.Sprint("turn ", n), []any{got.Text, got.Last, got.Reason, got.Usage, string(got.Output)}, []any{want.Text, want.Last, want.Reason, want.Usage, string(want.Output)})
		}
		for _, c := range want.Calls {
			status := shown.calls[c.ID]
			if status == event.CallDeferred {
				status = cmp.Or(shown.resolved[c.ID], status)
			}
			same("call "+c.ID, status, c.Status)
		}
	}
}
