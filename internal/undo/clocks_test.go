package undo_test

import (
	"context"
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
