package machine_test

import (
	"fmt"
	"slices"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/machine"
)

// This file is the driver's part as people who go back or ask aside, and as a loop that leads
// its own turn.

// enteredMessage picks a message that has entered a session's history, and more often a late one.
func (d *driver) enteredMessage(id string) string {
	ids := []string{d.recentMessage()}
	for _, e := range d.session(id).log {
		switch b := e.Body.(type) {
		case *event.InboxDelivered:
			ids = append(ids, b.ID)
		case *event.HistoryImported:
			ids = append(ids, b.Entry.Message)
		}
	}
	ids = slices.DeleteFunc(ids, func(id string) bool { return id == "" })
	return pick(d, ids[len(ids)-1], pick(d, ids...))
}

func (d *driver) goBack(id string) {
	r := event.Rewind{Before: d.enteredMessage(id), DryRun: d.chance(6)}
	if m := d.message(); d.chance(2) {
		m.Mode, m.Urgent, r.Message = "", false, &m
	}
	before := len(d.order)
	if _, _ = d.rewind(id, r); r.DryRun && len(d.order) != before {
		d.Fatalf("a dry run stored %s", describe(d.order[before]))
	}
}

// carryOutRewind takes the job and ends it in separate moves, so that anything can come between.
func (d *driver) carryOutRewind(id string) {
	if s := d.session(id); s.rewindJob == nil || d.chance(2) {
		d.cross(id)
	} else {
		_ = d.finishRewind(id)
	}
}

func (d *driver) askOrAnswerAside(id string) {
	s := d.Session(id)
	if s.Aside == nil || d.chance(4) {
		m := d.message()
		_, _ = d.askAside(id, event.Message{ID: m.ID, Text: m.Text, Parts: m.Parts, Sender: m.Sender})
		return
	}
	_, _ = decide(d.world, id, machine.EndAside{AsideRef: machine.AsideRef{Log: s.Log, ID: s.Aside.ID}, Answer: asideAnswer, Reason: pick(d, "", "", "failed")})
}

// leadTurn has the loop end its turn, go on with it, or propose an effect.
func (d *driver) leadTurn(id string) {
	s, seq := d.session(id), d.Session(id).Seq
	switch pick(d, "end", "continue", "effect", "effect") {
	case "end":
		output := fmt.Append(nil, seq)
		over, _ := decide(d.world, id, machine.End{Fence: s.fence, Output: output})
		if ended := lastOf[*event.TurnEnded](s, seq); ended != nil && over.Outcome == event.Completed {
			if turn, _ := decide(d.world, id, machine.GetTurn{Number: ended.Turn}); string(turn.Output) != string(output) {
				d.Fatalf("turn %d was ended with the output %s, and has %s", ended.Turn, output, turn.Output)
			}
		}
	case "continue":
		_, _ = decide(d.world, id, machine.Continue{Fence: s.fence, Step: s.step, Notice: pick(d, "", "[again]")})
		if lastOf[*event.TurnContinued](s, seq) != nil {
			d.cross(id)
			if ended := lastOf[*event.TurnEnded](s, seq); ended != nil && ended.Outcome == event.Completed {
				d.Fatalf("turn %d completed though its loop went on", ended.Turn)
			}
		}
	case "effect":
		call := event.Call{ID: pick(d, "mail", "post"), Tool: "tool", Effect: pick(d, event.Write, event.Idempotent, event.Irreversible), Approval: d.chance(3)}
		_, _ = decide(d.world, id, machine.ProposeEffect{Fence: s.fence, Call: call})
	}
}
