package server_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/server"
	"github.com/steerway/steerway/steerwaytest"
)

func TestAStreamStartsAfterTheLastEventSeen(t *testing.T) {
	x := serve(t, steerway.Agent{Model: ok})
	x.done(x.send(`{"text":"Hi."}`).ID)
	all := x.listen("").until("turn.ended")
	for i, e := range all {
		equal(t, e.Seq, int64(i+1))
	}
	equal(t, x.listen("?after=2").until("turn.ended"), all[2:])
	equal(t, x.listen("?after=2", "Last-Event-ID", "4").until("turn.ended"), all[4:])
	equal(t, x.listen("?after=2", "Last-Event-ID", "0").until("turn.ended"), all)
	x.refused(422, event.ErrInvalid, "GET "+s+"/events", "", "Last-Event-ID", "latest")

	// Its headers come although there is nothing to replay.
	live := x.listen(fmt.Sprint("?after=", len(all)))
	m := x.send(`{"text":"Again."}`)
	equal(t, live.until("inbox.accepted")[0].Seq, m.Seq)
}

func TestANewcomerGetsTheTextSoFarAndCanStop(t *testing.T) {
	speaking := steerwaytest.NewHold()
	x := serve(t, steerway.Agent{Model: speaking.After(steerwaytest.Say("So far,\nso good."))})
	x.send(`{"text":"Go."}`)
	first := x.listen("?after=1")
	first.until("delta")
	first.Close()
	x.awaitFinished(s + "/events?after=1")
	equal(t, x.info().Status, event.Running)

	newcomer := x.listen("")
	events := newcomer.until("delta")
	equal(t, events[len(events)-1].Body.(*event.Delta).Text, "So far,\nso good.")
	x.want(200, "POST "+s+"/interrupt", "")
	events = newcomer.until("turn.ended")
	equal(t, events[len(events)-1].Body.(*event.TurnEnded).Outcome, event.Interrupted)
}

// flood makes a turn whose events are more than a socket holds.
func flood() steerway.Agent {
	long := strings.Repeat("word ", 1<<18)
	more := steerwaytest.Say(long, steerwaytest.Call("look", struct{}{}))
	look := steerway.Tool{Name: "look", Effect: event.Read, Run: func(context.Context, *steerway.Call) (string, error) { return "", nil }}
	// The window holds it all, so that no summary takes an answer from the script.
	return steerway.Agent{ContextWindow: 1 << 30, Tools: []steerway.Tool{look}, Model: steerwaytest.NewModel(more, more, more, more, more, more, ok)}
}

func TestAListenerThatNeverReadsSlowsNobodyNorADrain(t *testing.T) {
	x := serve(t, flood(), func(s *server.Server) { s.SetPatience(time.Hour) })
	x.want(201, "PUT "+s, "")
	x.listen("?after=0")
	equal(t, x.done(x.send(`{"text":"Go."}`).ID).State, event.MessageCompleted)
	reader := x.listen("")
	for seq := range x.info().Seq {
		equal(t, reader.frame()["id"], fmt.Sprint(seq+1))
	}

	x.handler.Drain()
	equal(t, reader.frame(), nil)
	x.awaitFinished(s + "/events?after=0")
	x.refused(503, event.ErrUnavailable, "GET "+s+"/events", "")
}

func TestAStuckListenerIsDisconnected(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// It is shorter than the time between comments: one that waited for the stream's
		// lock would hold the clock still.
		const patience = 10 * time.Second
		x := serveInBubble(t, steerway.Agent{Model: ok}, func(s *server.Server) { s.SetPatience(patience) })
		x.want(201, "PUT "+s, "")
		start, stuck := time.Now(), x.listen("?after=0")
		x.send(`{"text":"Go."}`)
		x.awaitFinished(s + "/events?after=0")
		equal(t, time.Since(start), patience)
		for frame := stuck.frame(); frame != nil; frame = stuck.frame() {
			if strings.Contains(frame["data"], `"turn.ended"`) {
				t.Fatal("the connection held the whole turn")
			}
		}
	})
}

func TestAQuietStreamCarriesComments(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		x := serveInBubble(t, steerway.Agent{Model: ok})
		x.want(201, "PUT "+s, "")
		start := time.Now()
		equal(t, x.listen("?after=1").frameOrComment(), map[string]string{"": "keep-alive"})
		equal(t, time.Since(start), 15*time.Second)
	})
}

func TestAStreamSaysThatItsSessionWasDeleted(t *testing.T) {
	x := serve(t, steerway.Agent{Model: ok})
	x.want(201, "PUT "+s, "")
	l := x.listen("")
	l.until("session.created")
	x.want(204, "DELETE "+s, "")
	var last map[string]string
	for frame := l.frame(); frame != nil; frame = l.frame() {
		last = frame
	}
	equal(t, []any{last["event"], decoded[event.Error]([]byte(last["data"])).Code}, []any{"problem", event.ErrNotFound})
}
