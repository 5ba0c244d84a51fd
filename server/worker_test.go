package server_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
)

var external = steerway.Agent{Name: "billing", External: true, Instructions: "Be exact."}

// worker speaks the worker routes under one lease.
type worker struct {
	*site
	event.Work
}

func (x *site) take() worker {
	x.t.Helper()
	return worker{x, as[event.Work](x.want(200, "POST /v1/work", `{"agents":["billing"],"wait":60}`))}
}

func (w worker) line(path string) string { return "POST /v1/leases/" + w.Lease + "/" + path }

func (w worker) post(path, body string) string {
	w.t.Helper()
	return strings.TrimSpace(string(w.want(200, w.line(path), body).body))
}

func (w worker) next(after int64) event.Boundary {
	w.t.Helper()
	return decoded[event.Boundary]([]byte(w.post("next", fmt.Sprintf(`{"after":%d}`, after))))
}

func (w worker) start(call string) event.Start {
	w.t.Helper()
	return decoded[event.Start]([]byte(w.post("steps/1/calls/"+call+"/start", "")))
}

func (w worker) heartbeat(body string) event.Signal {
	w.t.Helper()
	return decoded[event.Signal]([]byte(w.post("heartbeat", body)))
}

// begin has a worker open the first step of a new turn.
func (x *site) begin() (worker, event.Boundary) {
	x.send(`{"id":"m","text":"Refund it."}`)
	w := x.take()
	return w, w.next(0)
}

func entries(b event.Boundary) (lines []string) {
	for _, e := range b.History {
		if e.Role != event.NoticeRole || e.Call != "" {
			lines = append(lines, strings.TrimSpace(fmt.Sprintf("%s %s %.10s", e.Role, e.Status, e.Text)))
		}
	}
	return lines
}

func TestAWorkerRunsATurnAndGetsALateSteer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		x := serveInBubble(t, external)
		x.want(204, "POST /v1/work", `{"agents":["billing","external"]}`)
		x.want(201, "PUT "+s, `{"metadata":{"tenant":"acme"},"instructions":"In euros."}`)
		equal(t, x.send(`{"id":"m","text":"Refund it."}`).WaitingOn, event.OnWorker)
		w := x.take()
		equal(t, w.Work, event.Work{
			Lease: w.Lease, Session: "s", Agent: "billing", Turn: 1, Metadata: map[string]string{"tenant": "acme"},
			Instructions: "Be exact.\n\nIn euros.", TTL: 10,
		})
		x.want(204, "POST /v1/work", `{"session":"s"}`)

		first := w.next(0)
		equal(t, w.next(0), first)
		equal(t, entries(first), []string{"user  Refund it."})
		w.post("steps/1/reply", `{"text":"Done.","usage":{"input":7},"raw":{"a":"<b>"}}`)
		x.send(`{"text":"Only half.","mode":"steer"}`)

		second := w.next(first.Seq)
		equal(t, entries(second), []string{"assistant  Done.", "user  Only half."})
		equal(t, string(second.History[0].Raw), `{"a":"<b>"}`)
		equal(t, w.next(second.Seq).History, []event.Entry{})
		w.post("steps/2/reply", `{"text":"Halved."}`)
		for range 2 {
			equal(t, w.post("next", ""), `{"outcome":"completed","text":"Done.\n\nHalved.","last":"Halved."}`)
		}
		equal(t, w.post("steps/2/reply", `{"text":"Halved."}`), `{"calls":[]}`)
		equal(t, w.heartbeat(`{"wait":60}`).Outcome, event.Completed)
		equal(t, x.done("m").State, event.MessageCompleted)
	})
}

func TestAWorkersRepeatsFromAnEarlierStepChangeNothing(t *testing.T) {
	w, _ := serve(t, external).begin()
	const reply = `{"calls":[{"id":"c","tool":"refund","input":{"cents":5}}]}`
	equal(t, w.post("steps/1/reply", reply), `{"calls":["c"]}`)
	started := w.start("c")
	equal(t, started.Run, true)
	equal(t, w.start("c"), started)
	w.post("steps/1/calls/c/finish", `{"output":"Paid."}`)
	equal(t, w.next(0).Step, 2)
	before := w.info().Seq

	equal(t, w.post("steps/1/reply", reply), `{"calls":["c"]}`)
	equal(t, w.post("steps/1/calls/c/start", ""), `{"run":false,"status":"completed","output":"Paid."}`)
	w.post("steps/1/calls/c/finish", `{"output":"Paid."}`)
	for path, body := range map[string]string{
		"steps/1/reply": `{"text":"Else."}`, "steps/3/reply": reply, "steps/1/calls/c/finish": `{"output":"Twice."}`,
		"steps/1/delta": `{"text":"Late."}`, "steps/1/calls/c/ask": `{"text":"Sure?"}`, "steps/1/calls/other/start": "",
	} {
		w.refused(409, event.ErrStepMismatch, w.line(path), body)
	}
	equal(t, w.info().Seq, before)

	equal(t, w.post("steps/2/reply", reply), `{"calls":["call_1_2_1"]}`)
	w.refused(409, event.ErrStepMismatch, w.line("steps/1/calls/call_1_2_1/start"), "")
}

func TestTheGateHoldsForAWorker(t *testing.T) {
	w, first := serve(t, external).begin()
	w.post("steps/1/reply", `{"calls":[{"id":"look","tool":"t","effect":"Read"},{"id":"pay","tool":"t"},{"id":"bad","tool":"?"}]}`)
	equal(t, w.start("look").Run, true)
	w.refused(422, event.ErrInvalid, w.line("steps/1/calls/pay/finish"), `{"output":"Paid."}`)
	w.post("steps/1/calls/bad/finish", `{"status":"failed","output":"No such tool."}`)
	w.send(`{"text":"Don't.","mode":"steer"}`)
	w.post("steps/1/calls/look/finish", `{"output":"Seen."}`)
	pay := w.start("pay")
	equal(t, []any{pay.Run, pay.Status}, []any{false, event.CallSkipped})
	second := w.next(first.Seq)
	equal(t, entries(second), []string{"assistant", "tool completed Seen.", "tool skipped [skipped]", "tool failed [failed]\nN", "user  Don't."})
	equal(t, second.History[2].Text, *pay.Output)
}

func TestAWorkersQuestionsParkTheTurn(t *testing.T) {
	w, _ := serve(t, external).begin()
	w.post("steps/1/reply", `{"calls":[{"id":"pay","tool":"t","approval":true},{"id":"after","tool":"t"}]}`)
	for _, call := range []string{"pay", "pay", "after"} {
		equal(t, w.start(call), event.Start{Parked: true})
	}
	equal(t, w.post("next", ""), `{"parked":true}`)
	w.want(200, "POST "+s+"/questions/"+w.info().Questions[0].ID+"/answer", `{"approve":true}`)
	equal(t, w.post("next", ""), `{"parked":true}`)

	w = w.take()
	equal(t, len(w.next(0).Reply.Calls), 2)
	key := w.start("pay").Key
	w.refused(422, event.ErrInvalid, w.line("steps/1/calls/pay/ask"), `{"kind":"approval","text":"Sure?"}`)
	for range 2 {
		equal(t, w.post("steps/1/calls/pay/ask", `{"text":"Which card?"}`), `{"parked":true}`)
	}
	w.want(200, "POST "+s+"/questions/"+w.info().Questions[0].ID+"/answer", `{"text":"The red one."}`)
	w.post("steps/1/calls/pay/ask", `{"text":"Which card?"}`)
	equal(t, w.take().start("pay"), event.Start{Run: true, Key: key, Answers: []event.Answer{{Text: "The red one."}}})
}

func TestAStopReachesAWorkerAndKeepsWhatItStreamed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, _ := serveInBubble(t, external).begin()
		stream := w.listen("")
		for _, piece := range []string{`{"text":"Hal"}`, `{"text":" é","offset":4}`, `{"text":"f","offset":3}`, `{"text":"f","offset":3}`} {
			w.post("steps/1/delta", piece)
		}
		for seen := ""; seen != "Half é"; {
			events := stream.until("delta")
			seen += events[len(events)-1].Body.(*event.Delta).Text
		}
		equal(t, w.heartbeat("").Signal, nil)

		reported := make(chan event.Report)
		go func() { reported <- must(w.rt.Session("s").Interrupt(t.Context(), event.Stop{})) }()
		equal(t, *w.heartbeat(`{"wait":60}`).Signal, event.CutByStop)
		for range 2 {
			w.post("steps/1/reply", `{"cut":"stop"}`)
		}
		equal(t, (<-reported).Outcome, event.Interrupted)
		equal(t, w.post("next", ""), `{"outcome":"interrupted","text":"Half é","last":"Half é"}`)
	})
}

func TestAWorkerDetachesACallForAnUrgentSteer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, first := serveInBubble(t, external).begin()
		w.post("steps/1/reply", `{"calls":[{"id":"build","tool":"t"}]}`)
		w.refused(422, event.ErrInvalid, w.line("steps/1/calls/build/detach"), "")
		w.start("build")
		w.send(`{"text":"Now.","urgent":true}`)
		signal := w.heartbeat(`{"wait":60}`)
		equal(t, []any{*signal.Signal, signal.Step}, []any{event.CutByUrgent, 1})
		for range 2 {
			w.post("steps/1/calls/build/detach", "")
		}
		second := w.next(first.Seq)
		equal(t, entries(second), []string{"assistant", "tool running [still run", "user  Now."})

		w.want(200, "POST "+s+"/calls/build/cancel", "")
		equal(t, w.heartbeat(fmt.Sprintf(`{"wait":60,"after":%d}`, signal.Seq)).Cancel, []string{"build"})
		w.post("steps/1/calls/build/finish", `{"status":"interrupted"}`)
		again := w.next(second.Seq)
		w.post("steps/2/reply", `{"text":"Yes."}`)
		equal(t, entries(w.next(again.Seq)), []string{"assistant  Yes.", "notice cancelled [The call"})
	})
}

func TestAWorkerIsToldToStartOverAfterARedaction(t *testing.T) {
	w, first := serve(t, external).begin()
	w.post("steps/1/reply", `{"text":"Done."}`)
	w.want(200, "POST "+s+"/messages/m/redact", "")
	w.send(`{"text":"More.","mode":"steer"}`)
	second := w.next(first.Seq)
	equal(t, second.Reset, true)
	equal(t, entries(second), []string{"user  [This mess", "assistant  Done.", "user  More."})
	equal(t, w.next(second.Seq).Reset, false)
}

func TestAWorkersFailure(t *testing.T) {
	w, _ := serve(t, external).begin()
	w.post("steps/1/delta", `{"text":"So"}`)
	for range 2 {
		w.post("fail", `{"reason":"429","retry":true}`)
	}
	equal(t, w.post("next", ""), `{"parked":true,"retry":true}`)
	w = w.take()
	equal(t, entries(w.next(0)), []string{"user  Refund it.", "assistant  So"})
	w.post("fail", `{"reason":"no quota"}`)
	equal(t, w.post("next", ""), `{"outcome":"failed","reason":"no quota","text":"So","last":"So"}`)
}

func TestALeaseThatPassedOnChangesNothing(t *testing.T) {
	old, _ := serve(t, external).begin()
	old.post("steps/1/reply", `{"calls":[{"id":"pay","tool":"t"}]}`)
	old.start("pay")
	old.want(204, "DELETE /v1/leases/"+old.Lease, "")
	w := old.take()
	equal(t, entries(w.next(0))[2], "tool unknown [unknown]")
	for _, path := range []string{"next", "heartbeat", "fail", "steps/2/reply", "steps/1/calls/pay/start", "steps/1/calls/pay/finish", "steps/1/calls/pay/detach"} {
		w.refused(409, event.ErrLeaseLost, old.line(path), "")
	}
	w.post("steps/2/reply", "")
	w.want(204, "DELETE "+s, "")
	w.refused(409, event.ErrLeaseLost, w.line("next"), "")
}

func TestAWorkerOutlivesARestartOfTheServer(t *testing.T) {
	w, _ := serve(t, external).begin()
	w.post("steps/1/reply", `{"calls":[{"id":"pay","tool":"t"}]}`)
	w.start("pay")
	w.stop()
	w.site.start()
	w.post("steps/1/calls/pay/finish", `{"output":"Paid."}`)
	equal(t, entries(w.next(0))[2], "tool completed Paid.")
}

func TestAWorkerTakesOnlyWhatItMay(t *testing.T) {
	x := serve(t, steerway.Agent{Model: ok})
	for _, id := range []string{"other-1", "acme-1"} {
		x.want(201, "PUT /v1/sessions/"+id, `{"agent":"external"}`)
		x.want(202, "POST /v1/sessions/"+id+"/messages", `{"text":"Hi."}`)
	}
	x.done(x.send(`{"text":"Hi."}`).ID)
	for _, body := range []string{`{}`, `{"agents":["default"]}`, `{"session":"s"}`, `{"session":"no good"}`, `{"agents":["external"],"wait":-1}`} {
		x.refused(422, event.ErrInvalid, "POST /v1/work", body)
	}
	acme := x.token("w", "acme-", "work")
	x.want(404, "POST /v1/work", `{"session":"other-1"}`, acme...)
	equal(t, as[event.Work](x.want(200, "POST /v1/work", `{"agents":["external"]}`, acme...)).Session, "acme-1")
	x.want(204, "POST /v1/work", `{"agents":["external"]}`, acme...)

	for _, e := range x.listen("").until("lease.taken") {
		if own, is := e.Body.(*event.LeaseTaken); is {
			x.want(404, "POST /v1/leases/"+own.Lease+".1.s/next", "")
		}
	}
}

func TestAWorkerThatStopsAtAQuestionLeavesNoLease(t *testing.T) {
	w, _ := serve(t, external).begin()
	w.post("steps/1/reply", `{"calls":[{"id":"a","tool":"t","effect":"read","approval":true},{"id":"b","tool":"t","effect":"read"}]}`)
	equal(t, w.start("a").Parked, true)
	equal(t, w.post("next", ""), `{"parked":true}`)
	w.want(204, "POST /v1/work", `{"session":"s"}`)
	w.want(200, "POST "+s+"/questions/"+w.info().Questions[0].ID+"/answer", `{"approve":true}`)
	w = w.take()
	equal(t, []bool{w.start("a").Run, w.start("b").Run}, []bool{true, true})

	for range 2 {
		w.post("steps/1/calls/a/ask", `{"text":"Which?","answered":0}`)
		if open := w.info().Questions; len(open) > 0 {
			w.want(200, "POST "+s+"/questions/"+open[0].ID+"/answer", `{"text":"That."}`)
		}
		equal(t, len(w.start("a").Answers), 1)
	}
}

func TestAWorkersCallWithoutAnObjectIsNeitherApprovedNorRun(t *testing.T) {
	w, _ := serve(t, external).begin()
	w.post("steps/1/reply", `{"calls":[{"id":"pay","tool":"t","approval":true,"input":"{\"eur\":900}"}]}`)
	equal(t, w.start("pay").Status, event.CallFailed)
	equal(t, len(w.info().Questions), 0)
	w.refused(409, event.ErrStepMismatch, w.line("steps/1/reply"), `{"calls":[{"id":"pay","tool":"t"}]}`)
	w.refused(409, event.ErrStepMismatch, w.line("steps/2/calls/pay/start"), "")

	equal(t, w.next(0).Step, 2)
	w.post("fail", `{"step":1,"retry":true}`)
	w.post("steps/2/reply", `{"text":"Still open."}`)
}

func TestACrowdOfWorkersFindsAllTheWork(t *testing.T) {
	x := serve(t, external)
	const turns = 100
	for i := range turns {
		must(x.rt.Session(fmt.Sprint(i)).Followup(t.Context(), "Hi."))
	}
	taken := make(chan *event.Work)
	for range turns {
		go func() { taken <- must(x.rt.Take(t.Context(), event.WorkQuery{Agents: []string{"billing"}})) }()
	}
	sessions := map[string]bool{}
	for range turns {
		if work := <-taken; work != nil {
			sessions[work.Session] = true
		}
	}
	equal(t, len(sessions), turns)
}

func TestAConsoleIsNotShownASteerThatAStopKept(t *testing.T) {
	x := serve(t, external)
	const steer = "/api/chat/sessions/s/steer"
	x.want(200, "POST "+steer, `{"id":"m","text":"Hi."}`)
	x.want(200, "POST "+s+"/interrupt", "")
	equal(t, strings.TrimSpace(string(x.want(200, "GET "+steer, "").body)), `{"pending":[]}`)
	equal(t, strings.TrimSpace(string(x.want(200, "DELETE "+steer+"/m", "").body)), `{"removed":true,"pending":0}`)
}
