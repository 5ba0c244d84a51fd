package undo_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/undo"
)

type log []event.Body

func (l log) Seq() int64 { return int64(len(l)) }

func (l log) Read(_ context.Context, after int64, _ int) ([]event.Event, error) {
	return []event.Event{{Seq: after + 1, Body: l[after]}}, nil
}

func scan(t *testing.T, l log) *undo.Work {
	t.Helper()
	open := func(context.Context, string) (undo.Log, func(), error) { return l, func() {}, nil }
	work, err := undo.Scan(t.Context(), open, undo.Span{Session: "s", From: 1, Through: l.Seq()})
	if err != nil {
		t.Fatal(err)
	}
	return work
}

func TestARewindHoldsOnlyTheLatestNotifies(t *testing.T) {
	l, text := log{&event.TurnStarted{Turn: 1}}, strings.Repeat("y", 100<<10)
	for i := range 1000 {
		l = append(l, &event.InboxDelivered{ID: fmt.Sprint("n", i), Mode: event.Notify, Content: event.Content{Text: text}})
	}
	undone, err := scan(t, l).Rewind(nil, false)
	kept := len(undone.Notifies)
	if err != nil || kept*len(text) > 4<<20 || undone.Notifies[kept-1].Message != "n999" {
		t.Fatalf("it holds %d notifies of %d bytes, with the error %v", kept, len(text), err)
	}
	if kept+undone.EarlierNotifies != 1000 {
		t.Errorf("it holds %d and counts %d more", kept, undone.EarlierNotifies)
	}
}

func TestADiffThatIsCutIsNotMadeToItsEnd(t *testing.T) {
	l := log{&event.TurnStarted{Turn: 1}}
	for i := range 50 { // somebody else changes the file between every two calls, so each has its own part
		id := fmt.Sprint("c", i)
		l = append(l, &event.EffectProposed{Call: event.Call{ID: id}}, &event.CallStarted{Call: id},
			&event.FileSaved{Call: id, Path: "/a", Name: "a", Before: "old" + id, After: "new" + id}, &event.CallFinished{Call: id, Status: event.CallCompleted})
	}
	reads := 0
	files, err := scan(t, l).Changes(func(_, digest string) ([]byte, error) {
		reads++
		return []byte(strings.Repeat(digest, 60_000)), nil
	})
	if err != nil || !strings.HasSuffix(files[0].Diff, "[The diff was cut here.]\n") || reads > 4 {
		t.Errorf("it read %d contents for a diff of %d bytes, with the error %v", reads, len(files[0].Diff), err)
	}
}
