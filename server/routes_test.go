package server_test

import (
	"context"
	"database/sql"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/steerwaytest"
)

var ok = steerwaytest.Say("Done.")

func TestSessionsAreMadeMergedListedAndErased(t *testing.T) {
	x := serve(t, steerway.Agent{Model: ok})
	x.refused(404, event.ErrNotFound, "GET "+s, "")
	x.refused(404, event.ErrNotFound, "POST "+s+"/messages", `{"text":"Hi.","create":false}`)
	x.want(201, "PUT "+s, `{"title":"Review","metadata":{"a":"1","b":"2"}}`)
	merged := as[event.Session](x.want(200, "PUT "+s+"/", `{"title":null,"metadata":{"a":null,"c":"3"}}`))
	equal(t, merged.Title, "Review")
	equal(t, merged.Metadata, map[string]string{"b": "2", "c": "3"})
	x.want(200, "PUT "+s, `{"instructions":"Be brief.","workspace":"shop"}`)
	cleared := as[event.Session](x.want(200, "PUT "+s, `{"agent":"","title":"","instructions":"","workspace":""}`))
	equal(t, []string{cleared.Agent, cleared.Title + cleared.Instructions + cleared.Workspace}, []string{merged.Agent, ""})

	x.want(201, "PUT /v1/sessions/t1", "")
	x.want(201, "PUT /v1/sessions/t2", "")
	equal(t, as[event.Session](x.want(200, "POST /v1/sessions/t2/pause", "")).Status, event.Paused)
	for query, want := range map[string]string{
		"/": "s t1 t2 >", "?limit=2": "s t1 >t1", "?after=t1": "t2 >", "?prefix=t&status=": "t1 t2 >", "?status=PAUSED": "t2 >",
	} {
		page, got := as[event.SessionPage](x.want(200, "GET /v1/sessions"+query, "")), ""
		for _, session := range page.Sessions {
			got += session.ID + " "
		}
		equal(t, got+">"+page.Next, want)
	}
	x.want(204, "DELETE "+s, "")
	x.refused(404, event.ErrNotFound, "DELETE "+s, "")
}

func TestARepeatedMessageOnlyGetsItsReceiptEvenAfterARestart(t *testing.T) {
	model := steerwaytest.NewModel(ok)
	x := serve(t, steerway.Agent{Model: model})
	x.send(`{"id":"m","text":"Hi."}`)
	first := x.done("m")
	equal(t, first.State, event.MessageCompleted)
	for range 2 {
		equal(t, as[event.Receipt](x.want(200, "POST "+s+"/messages", `{"id":"m","text":"Hi."}`)), first)
		x.refused(409, event.ErrIDConflict, "POST "+s+"/messages", `{"id":"m","text":"Bye."}`)
		x.stop()
		x.start()
	}
	equal(t, len(model.Requests()), 1)
}

func TestAnIDBelongsToOneSession(t *testing.T) {
	busy := steerwaytest.NewHold()
	model := steerwaytest.NewModel(busy.Before(ok), ok, ok)
	x := serve(t, steerway.Agent{Model: model})
	x.send(`{"text":"Start."}`)
	<-busy.Reached()
	x.send(`{"id":"m","text":"For the busy one."}`)
	x.want(202, "POST /v1/sessions/idle/messages", `{"id":"m","text":"For the idle one."}`)
	x.want(200, "GET /v1/sessions/idle/messages/m?wait=done&timeout=300", "")
	busy.Release()
	x.done("m")
	equal(t, said(model.Requests()[1]), []string{"For the idle one."})
	equal(t, said(model.Requests()[2]), []string{"Start.", "For the busy one."})
}

func TestAnEditOrCancelWinsOrIsToldWhereTheMessageIs(t *testing.T) {
	first := steerwaytest.NewHold()
	model := steerwaytest.NewModel(first.Before(ok), ok)
	x := serve(t, steerway.Agent{Model: model})
	x.send(`{"text":"Start."}`)
	<-first.Reached()
	x.send(`{"id":"a","text":"Never mind.","mode":"steer"}`)
	x.send(`{"id":"b","text":"Old."}`)
	for range 2 {
		equal(t, as[event.Receipt](x.want(200, "DELETE "+s+"/messages/a", "")).State, event.MessageCancelled)
	}
	equal(t, as[event.Receipt](x.want(200, "PATCH "+s+"/messages/b", `{"text":"New.","mode":"steer","held":null}`)).Mode, event.Steer)
	first.Release()
	x.done("b")
	for _, method := range []string{"DELETE ", "PATCH "} {
		r := x.refused(409, event.ErrNotPending, method+s+"/messages/b", "").Receipt
		equal(t, [2]int{r.Turn, r.Step}, [2]int{1, 2})
	}
	equal(t, said(model.Requests()[1]), []string{"Start.", "New."})
}

func TestARequestForAnEarlierTurnStoresNothing(t *testing.T) {
	second := steerwaytest.NewHold()
	x := serve(t, steerway.Agent{Model: steerwaytest.NewModel(ok, second.Before(ok))})
	x.send(`{"text":"One."}`)
	x.send(`{"id":"two","text":"Two."}`)
	<-second.Reached()
	before := x.info()
	x.refused(409, event.ErrTurnMismatch, "POST "+s+"/messages", `{"text":"Late.","mode":"steer","turn":1}`)
	x.refused(409, event.ErrTurnMismatch, "POST "+s+"/interrupt", `{"turn":1}`)
	equal(t, x.info(), before)
	equal(t, as[event.Turn](x.want(200, "GET "+s+"/turns/2", "")).Outcome, "")
	second.Release()
	x.done("two")
	turn := as[event.Turn](x.want(200, "GET "+s+"/turns/2", ""))
	equal(t, turn, event.Turn{Turn: 2, Outcome: event.Completed, Text: "Done.", Last: "Done.", Calls: []event.CallReport{}})
	x.refused(404, event.ErrNotFound, "GET "+s+"/turns/3", "")
}

func TestAStopHoldsOrClearsTheBacklog(t *testing.T) {
	for _, clear := range []bool{false, true} {
		t.Run(fmt.Sprint("clear=", clear), func(t *testing.T) {
			first := steerwaytest.NewHold()
			model := steerwaytest.NewModel(first.Before(ok), ok, ok, ok)
			x := serve(t, steerway.Agent{Model: model})
			x.send(`{"text":"Start."}`)
			<-first.Reached()
			x.send(`{"id":"a","text":"A."}`)
			x.send(`{"id":"b","text":"B."}`)
			want := event.Report{Turn: new(1), Outcome: event.Interrupted, Held: []string{"a", "b"}, Cancelled: []string{}, Calls: []event.CallReport{}}
			history := []string{"Start.", "New.", "A.", "B."}
			if clear {
				want.Held, want.Cancelled, history = want.Cancelled, want.Held, history[:2]
			}
			equal(t, as[event.Report](x.want(200, "POST "+s+"/interrupt", fmt.Sprintf(`{"clear":%v}`, clear))), want)
			equal(t, x.done(x.send(`{"text":"New."}`).ID).Turn, 2)
			x.want(200, "POST "+s+"/resume", "")
			x.done("b")
			equal(t, said(model.Requests()[len(model.Requests())-1]), history)
			equal(t, as[event.Report](x.want(200, "POST "+s+"/interrupt", "")).Turn, nil)
			x.listen("").until("stop.requested")
		})
	}
}

func TestARepeatedStopWithAMessageStopsNothing(t *testing.T) {
	first, second := steerwaytest.NewHold(), steerwaytest.NewHold()
	model := steerwaytest.NewModel(first.Before(ok), second.Before(ok))
	x := serve(t, steerway.Agent{Model: model})
	x.send(`{"text":"Start."}`)
	<-first.Reached()
	x.send(`{"id":"steer","text":"Not production.","mode":"steer"}`)
	const stop = `{"id":"stop","message":{"text":"Deploy."}}`
	report := as[event.Report](x.want(200, "POST "+s+"/interrupt", stop))
	<-second.Reached()
	again := as[event.Report](x.want(200, "POST "+s+"/interrupt", stop))
	equal(t, []any{again.Turn, again.Held, again.Message.ID}, []any{new(1), []string{"steer"}, report.Message.ID})
	second.Release()
	equal(t, x.done(report.Message.ID).State, event.MessageCompleted)
	equal(t, said(model.Requests()[1]), []string{"Start.", "Not production.", "Deploy."})
}

func TestAnInboxFullOfInjectsStillTakesASteer(t *testing.T) {
	x := serve(t, steerway.Agent{Model: ok})
	var senders sync.WaitGroup
	for range 50 {
		senders.Go(func() {
			for range 20 {
				must(x.rt.Session("s").Inject(t.Context(), "Context."))
			}
		})
	}
	senders.Wait()
	x.refused(429, event.ErrInboxFull, "POST "+s+"/messages", `{"text":"More.","mode":"inject"}`)
	equal(t, x.done(x.send(`{"text":"Go.","mode":"steer"}`).ID).State, event.MessageCompleted)
}

func TestQuestionsAreAnsweredOrDismissed(t *testing.T) {
	deploy := steerway.Tool{Name: "deploy", Approval: steerway.Always, Run: func(context.Context, *steerway.Call) (string, error) { return "Shipped.", nil }}
	ask := steerwaytest.Say("May I?", steerwaytest.Call("deploy", struct{}{}))
	x := serve(t, steerway.Agent{Tools: []steerway.Tool{deploy}, Model: steerwaytest.NewModel(ask, ask, ask)})
	m := x.send(`{"text":"Ship it."}`)
	question := func() string {
		r := x.want(200, "GET "+s+"/messages/"+m.ID+"?wait=done&timeout=300", "")
		equal(t, r.header.Get("Steerway-Wait"), "reached")
		return "POST " + s + "/questions/" + x.info().Questions[0].ID
	}
	q := question()
	x.refused(422, event.ErrInvalidAnswer, q+"/answer", `{"text":"yes"}`)
	x.want(200, q+"/answer", `{"approve":true,"values":null}`)
	x.refused(409, event.ErrAlreadyAnswered, q+"/answer", `{"approve":false}`)
	x.want(200, question()+"/dismiss", "")
	q = question()
	var statuses []event.CallStatus
	for _, call := range as[event.Report](x.want(200, "POST "+s+"/interrupt", "")).Calls {
		statuses = append(statuses, call.Status)
	}
	equal(t, statuses, []event.CallStatus{event.CallCompleted, event.CallDenied, event.CallNotStarted})
	x.refused(409, event.ErrQuestionClosed, q+"/answer", `{"approve":true}`)
	x.refused(404, event.ErrNotFound, "POST "+s+"/questions/none/dismiss", "")
	x.want(200, "GET "+s+"/transcript", "")
	x.listen("").until("turn.ended")
}

func TestCallsAndDelegationsAreCancelled(t *testing.T) {
	running, child := steerwaytest.NewHold(), steerwaytest.NewHold()
	x := serve(t, steerway.Agent{
		Tools: []steerway.Tool{
			{Name: "build", Run: func(ctx context.Context, _ *steerway.Call) (string, error) { return "", running.Wait(ctx) }},
			{Name: "delegate", Effect: event.Read, Run: func(_ context.Context, c *steerway.Call) (string, error) { return "", c.Delegate("Look.", "") }},
		},
		Model: steerwaytest.NewModel(
			steerwaytest.Say("Building.", event.Call{ID: "c1", Tool: "build"}),
			steerwaytest.Say("Delegating.", event.Call{ID: "c2", Tool: "delegate"}),
			child.Before(ok), ok),
	})
	m := x.send(`{"text":"Go."}`)
	<-running.Reached()
	x.want(200, "POST "+s+"/calls/c1/cancel", "")
	<-child.Reached()
	delegation := x.info().Delegations[0]
	x.want(200, "POST "+s+"/delegations/"+delegation.ID+"/cancel", "")
	equal(t, x.done(m.ID).State, event.MessageCompleted)
	calls := as[event.Turn](x.want(200, "GET "+s+"/turns/1", "")).Calls
	equal(t, []event.CallStatus{calls[0].Status, calls[1].Status}, []event.CallStatus{event.CallCancelled, event.CallCancelled})
	x.refused(409, event.ErrNotRunning, "POST "+s+"/calls/c1/cancel", "")
	x.refused(409, event.ErrNotRunning, "POST "+s+"/delegations/c2/cancel", "")
	x.refused(409, event.ErrSessionClosed, "POST /v1/sessions/"+delegation.Session+"/messages", `{"text":"Hello?"}`)
	x.listen("").until("turn.ended")
}

func TestTranscriptIsPagedAndImagesAreInert(t *testing.T) {
	x := serve(t, steerway.Agent{Model: ok})
	m := x.send(`{"parts":[{"type":"text","text":"Look."},{"type":"image","media_type":"image/png","data":"PGh0bWw+"}]}`)
	x.done(m.ID)
	latest := as[event.Transcript](x.want(200, "GET "+s+"/transcript?limit=1", ""))
	earlier := as[event.Transcript](x.want(200, fmt.Sprint("GET ", s, "/transcript?before=", latest.Next), ""))
	equal(t, []any{latest.Entries[0].Text, earlier.Entries[0].Text, earlier.Next}, []any{"Done.", "Look.", int64(0)})

	image := x.want(200, "GET "+s+"/blobs/"+m.Parts[1].Digest, "")
	equal(t, string(image.body), "<html>")
	image.header.Del("Date")
	equal(t, image.header, http.Header{
		"Content-Type": {"image/png"}, "Content-Length": {"6"}, "X-Content-Type-Options": {"nosniff"},
		"Cache-Control": {"private, max-age=31536000, immutable"}, "Content-Security-Policy": {"default-src 'none'; sandbox"},
	})
	x.refused(404, event.ErrNotFound, "GET "+s+"/blobs/none", "")
}

func TestALongPollEndsWithThePresentReceipt(t *testing.T) {
	working := steerwaytest.NewHold()
	x := serve(t, steerway.Agent{Model: working.Before(ok)})
	x.send(`{"id":"m","text":"Go."}`)
	poll := func(query, ending string) {
		t.Helper()
		r := x.want(200, "GET "+s+"/messages/m?"+query, "")
		equal(t, []any{as[event.Receipt](r).State, r.header.Get("Steerway-Wait")}, []any{event.MessageDelivered, ending})
	}
	poll("wait=delivered", "reached")
	poll("wait=done&timeout=1", "timeout")
	go x.handler.Drain()
	poll("wait=done&timeout=300", "timeout")

	working.Release()
	must(x.rt.Session("s").Wait(t.Context(), "m", event.UntilDone))
	equal(t, x.want(200, "GET "+s+"/messages/m?wait=done", "").header.Get("Steerway-Wait"), "reached")
}

func TestAClosedRuntimeIsUnavailable(t *testing.T) {
	x := serve(t, steerway.Agent{Model: ok})
	reader := x.token("ana", "", "read")
	equal(t, x.rt.Close(), nil)
	equal(t, x.want(503, "POST "+s+"/messages", `{"text":"Hi."}`).header.Get("Retry-After"), "1")
	equal(t, strings.Contains(x.refused(503, event.ErrUnavailable, "GET /v1/sessions", "", reader...).Detail, x.file), false)
}

func TestAScopedTokenIsNotToldWhereADamagedLogIs(t *testing.T) {
	x := serve(t, steerway.Agent{Model: ok})
	x.want(201, "PUT "+s, "")
	reader := x.token("ana", "", "read")
	x.stop()
	db := must(sql.Open("sqlite", x.file))
	must(db.ExecContext(t.Context(), "UPDATE appends SET events = x'ff'"))
	equal(t, db.Close(), nil)
	x.start()
	mentions(t, x.refused(500, event.ErrUnreadable, "GET "+s, "").Detail, x.file)
	if detail := x.refused(500, event.ErrUnreadable, "GET "+s, "", reader...).Detail; strings.Contains(detail, x.file) {
		t.Errorf("%q names the database", detail)
	}
}
