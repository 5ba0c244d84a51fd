package client_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/client"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/steerwaytest"
)

func TestEventsSurviveARestart(t *testing.T) {
	speaking := steerwaytest.NewHold()
	x, s := serve(t, steerway.Agent{Model: steerwaytest.NewModel(speaking.After(steerwaytest.Say("Before.")), ok)})
	must(s.Followup(t.Context(), "Go."))
	var got []event.Event
	restarted := false
	for e, err := range s.Events(t.Context(), 0) {
		equal(t, err, nil)
		if e.Seq != 0 {
			got = append(got, e)
		} else if !restarted {
			restarted = true
			x.stop()
			for range 10 { // more than any other request would sit out
				x.faults <- badGateway
			}
			x.start()
		}
		if e.Body.Type() == "turn.ended" {
			break
		}
	}
	for e, err := range x.rt.Session("s").Events(t.Context(), 0) {
		equal(t, err, nil)
		equal(t, got[e.Seq-1], e)
		if e.Body.Type() == "turn.ended" {
			equal(t, int64(len(got)), e.Seq)
			break
		}
	}
}

func TestAReconnectDoublesNoText(t *testing.T) {
	first, second := steerwaytest.NewHold(), steerwaytest.NewHold()
	x, s := serve(t, steerway.Agent{Model: steerwaytest.ModelFunc(func(ctx context.Context, _ steerway.Request, emit func(steerway.Chunk)) (event.Reply, error) {
		emit(steerway.Chunk{Text: "Café "})
		_ = first.Wait(ctx)
		emit(steerway.Chunk{Text: "crème"})
		return event.Reply{Text: "Café crème"}, second.Wait(ctx)
	})})
	must(s.Followup(t.Context(), "Go."))
	var text string
	for e, err := range s.Events(t.Context(), 0) {
		equal(t, err, nil)
		if delta, live := e.Body.(*event.Delta); live {
			equal(t, delta.Offset, len(text))
			text += delta.Text
			x.http.CloseClientConnections()
			first.Release()
			<-second.Reached()
		}
		if strings.HasSuffix(text, "crème") {
			break
		}
	}
	equal(t, text, "Café crème")
}

func TestAReconnectDoublesNoAnswerToASideQuestion(t *testing.T) {
	first, second := steerwaytest.NewHold(), steerwaytest.NewHold()
	x, s := serve(t, steerway.Agent{Model: steerwaytest.ModelFunc(func(ctx context.Context, req steerway.Request, emit func(steerway.Chunk)) (event.Reply, error) {
		if !req.Aside {
			return ok(ctx, req, emit)
		}
		emit(steerway.Chunk{Text: "Café "})
		_ = first.Wait(ctx)
		emit(steerway.Chunk{Text: "crème"})
		return event.Reply{Text: "Café crème"}, second.Wait(ctx)
	})})
	must(s.Send(t.Context(), event.Message{Mode: event.Aside, Text: "Which?"}))
	var text strings.Builder
	for e, err := range s.Events(t.Context(), 0) {
		equal(t, err, nil)
		switch b := e.Body.(type) {
		case *event.AsideDelta:
			if text.WriteString(b.Text); text.String() == "Café " {
				must(s.Followup(t.Context(), "Go."))
			}
		case *event.TurnEnded:
			x.http.CloseClientConnections()
			first.Release()
			<-second.Reached()
		}
		if strings.HasSuffix(text.String(), "crème") {
			break
		}
	}
	equal(t, text.String(), "Café crème")
}

func TestAReconnectDoublesNoCallAndNoInput(t *testing.T) {
	first, second := steerwaytest.NewHold(), steerwaytest.NewHold()
	x, s := serve(t, steerway.Agent{Model: steerwaytest.ModelFunc(func(ctx context.Context, _ steerway.Request, emit func(steerway.Chunk)) (event.Reply, error) {
		emit(steerway.Chunk{Call: &steerway.CallChunk{ID: "a", Tool: "list"}})
		emit(steerway.Chunk{Call: &steerway.CallChunk{Index: 1, ID: "b", Tool: "write", Input: `{"path":"café`}})
		_ = first.Wait(ctx)
		emit(steerway.Chunk{Call: &steerway.CallChunk{Index: 1, Input: `"}`}})
		return event.Reply{}, second.Wait(ctx)
	})})
	must(s.Followup(t.Context(), "Go."))
	<-first.Reached()
	var got []string
	for e, err := range s.Events(t.Context(), 0) {
		equal(t, err, nil)
		delta, live := e.Body.(*event.CallDelta)
		if !live {
			continue
		}
		if got = append(got, fmt.Sprint(delta.Index, " ", delta.Tool, " ", delta.Offset, " ", delta.Input)); len(got) == 3 {
			break
		} else if len(got) == 2 {
			x.http.CloseClientConnections()
			first.Release()
			<-second.Reached()
		}
	}
	equal(t, got, []string{`0 list 0 `, `1 write 0 {"path":"café`, `1 write 14 "}`})
}

func TestASilentConnectionIsReplacedAndItsHalfFrameDropped(t *testing.T) {
	x, s := serve(t, steerway.Agent{Model: ok})
	must(s.Configure(t.Context(), event.SettingsEdit{}))
	x.client.SetPatience(200*time.Millisecond, time.Millisecond)
	x.faults <- func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = io.WriteString(w, "id: 1\ndata: {\"seq\":1,\"type\":\"session.paused\"}\n")
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}
	for e, err := range s.Events(t.Context(), 0) {
		equal(t, err, nil)
		equal(t, e.Body.Type(), "session.created")
		break
	}
}

func TestAFrameOfManyMegabytes(t *testing.T) {
	x, s := serve(t, steerway.Agent{Model: ok})
	text := strings.Repeat("\x01", 1<<20) // each takes six bytes of JSON
	must(x.rt.Session("s").Inject(t.Context(), text))
	for e, err := range s.Events(t.Context(), 1) {
		equal(t, err, nil)
		equal(t, e.Body.(*event.InboxAccepted).Text == text, true)
		break
	}
}

func TestEventsEndWithOneError(t *testing.T) {
	x, s := serve(t, steerway.Agent{Model: ok})
	ending := func(ctx context.Context, s *client.Session, after int64, each func()) (last error) {
		for _, err := range s.Events(ctx, after) {
			if last != nil {
				return fmt.Errorf("the stream went on after: %s", last.Error())
			}
			if last = err; err == nil {
				each()
			}
		}
		return last
	}
	refused(t, ending(t.Context(), s, 0, nil), event.ErrNotFound)
	must(s.Configure(t.Context(), event.SettingsEdit{}))
	refused(t, ending(t.Context(), s, 9, nil), event.ErrInvalid)
	refused(t, ending(t.Context(), must(client.New(x.address+"/agent", "wrong")).Session("s"), 0, nil), event.ErrUnauthorized)

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	equal(t, errors.Is(ending(ctx, s, 0, cancel), context.Canceled), true)
	refused(t, ending(t.Context(), s, 0, func() { _ = s.Delete(t.Context()) }), event.ErrNotFound, "deleted")
}
