package undo_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/undo"
)

// A timedLog has the second at which each of its events was stamped.
type timedLog struct {
	log
	seconds []int64
}

func (l timedLog) Read(_ context.Context, after int64, _ int) ([]event.Event, error) {
	return []event.Event{{Seq: after + 1, Time: time.Unix(l.seconds[after], 0), Body: l.log[after]}}, nil
}

type noFileTools struct{ undo.Tools }

func (noFileTools) CanRestore(undo.Caller) (bool, error) { return false, nil }

func TestACallStandsThoughASlowClockStampsItsEndAndItsDelegation(t *testing.T) {
	began := func(id string, effect event.Effect) log {
		return log{&event.TurnStarted{Turn: 1}, &event.StepReplied{Reply: event.Reply{Calls: []event.Call{{ID: id, Effect: effect}}}}, &event.CallStarted{Call: id}}
	}
	finished := func(id string) event.Body { return &event.CallFinished{Call: id, Status: event.CallCompleted} }
	logs := map[string]timedLog{
		// The message is delivered at second 10.
		"s":     {append(began("a", event.Read), &event.CallDelegated{Call: "a", Session: "s~1"}, &event.InboxDelivered{ID: "m"}, finished("a")), []int64{1, 1, 1, 1, 10, 14}},
		"s~1":   {append(began("b", event.Read), &event.CallDelegated{Call: "b", Session: "s~1~1"}, finished("b")), []int64{2, 2, 2, 2, 9}},
		"s~1~1": {append(began("pay", event.Irreversible), finished("pay")), []int64{3, 11, 11, 8}},
	}
	open := func(_ context.Context, id string) (undo.Log, func(), error) { return logs[id], func() {}, nil }
	work, err := undo.Scan(t.Context(), open, undo.Span{Session: "s", From: 5, Through: 6})
	if err != nil {
		t.Fatal(err)
	}
	undone, err := work.Rewind(noFileTools{}, false)
	if err != nil || len(undone.Told) != 1 || undone.Told[0].ID != "pay" {
		t.Errorf("the model is told of %+v, with the error %v", undone.Told, err)
	}
}

// restoringTools find every file as the agent left it.
type restoringTools struct{}

func (restoringTools) CanRestore(undo.Caller) (bool, error) { return true, nil }
func (restoringTools) Restore(undo.File) (bool, error)      { return true, nil }

func TestAFileThatALeadAndItsSubagentEditInTurnIsRestoredWhateverTheirClocks(t *testing.T) {
	call := func(id string, effect event.Effect, within event.Body) log {
		return log{
			&event.StepReplied{Reply: event.Reply{Calls: []event.Call{{ID: id, Effect: effect}}}},
			&event.CallStarted{Call: id}, within, &event.CallFinished{Call: id, Status: event.CallCompleted},
		}
	}
	edit := func(id, before, after string) log {
		return call(id, event.Write, &event.FileSaved{Call: id, Path: "/f", Name: "f", Before: before, After: after})
	}
	started := log{&event.TurnStarted{Turn: 1}}
	lead := slices.Concat(started, edit("a", "v0", "v1"), call("d", event.Read, &event.CallDelegated{Call: "d", Session: "s~1"}), edit("c", "v2", "v3"))
	for name, clocks := range map[string]struct{ turnStart, subagent int64 }{
		"in step": {10, 12}, "a fast start": {15, 12}, "a slow subagent": {10, 8}, "a fast subagent": {10, 16},
	} {
		logs := map[string]timedLog{
			"s":   {lead, []int64{clocks.turnStart, 11, 11, 11, 11, 11, 11, 11, 13, 13, 13, 13, 13}},
			"s~1": {slices.Concat(started, edit("b", "v1", "v2")), slices.Repeat([]int64{clocks.subagent}, 5)},
		}
		open := func(_ context.Context, id string) (undo.Log, func(), error) { return logs[id], func() {}, nil }
		work, err := undo.Scan(t.Context(), open, undo.Span{Session: "s", From: 1, Through: lead.Seq()})
		if err != nil {
			t.Fatal(err)
		}
		undone, err := work.Rewind(restoringTools{}, true)
		if err != nil || !slices.Equal(undone.Restored, []string{"f"}) {
			t.Errorf("%s: restored %q, with the conflicts %q and the error %v", name, undone.Restored, undone.Conflicts, err)
		}
	}
}
