package server_test

import (
	"context"
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/steerwaytest"
)

func TestA2AApprovesOnlyOverTheCallersOwnSteers(t *testing.T) {
	viaTask := func(p peer) { p.say(post("steer", "s/m", "Keep it.")) }
	viaHTTP := func(p peer) { p.send(`{"text":"Stop.","mode":"steer"}`) }
	for name, row := range map[string]struct {
		steer func(peer)
		// scopes are the approver's, who is otherwise the owner.
		scopes []string
		want   event.CallStatus
	}{
		"through the task":         {viaTask, nil, event.CallCompleted},
		"from elsewhere":           {viaHTTP, nil, event.CallSkipped},
		"elsewhere, then the task": {func(p peer) { viaHTTP(p); viaTask(p) }, nil, event.CallSkipped},
		"reworded elsewhere":       {func(p peer) { viaTask(p); p.want(200, "PATCH "+s+"/messages/steer", `{"text":"Stop."}`) }, nil, event.CallSkipped},
		"an approver who is blind": {viaTask, []string{"approve"}, event.CallSkipped},
		"a named sender's own":     {func(p peer) { viaTask(p.peer(p.token("amy", "s", "send")...)) }, []string{"approve"}, event.CallCompleted},
	} {
		t.Run(name, func(t *testing.T) {
			p := serve(t, shipping(steerwaytest.NewModel(shipIt, ok))).peer()
			p.say(post("m", "s", "Ship."))
			row.steer(p)
			approver := p
			if row.scopes != nil {
				approver = p.peer(p.token("amy", "s", row.scopes...)...)
			}
			approver.say(post("yes", "s/m", "approved"))
			equal(t, p.callStatuses(), []event.CallStatus{row.want})
		})
	}
}

func TestA2AGivesAnApprovalsReasonToTheModelOrRefusesIt(t *testing.T) {
	model := steerwaytest.NewModel(shipIt, ok)
	p := serve(t, shipping(model)).peer()
	p.say(post("m", "s", "Ship."))
	p.say(post("yes", "s/m", `{"data":{"approve":true,"reason":"Never push."}}`))
	mentions(t, fmt.Sprint(model.Requests()[1].History), "Never push.")
	p.fails(badParams, "SendMessage", post("yes", "s/m", `{"data":{"approve":true,"reason":"Nor tag."}}`))
}

func TestA2AKeepsTheAnswerWhenAnInjectComesLate(t *testing.T) {
	x := serveLateInject(t)
	equal(t, gist(x.peer().say(post("m", "s", "Review."))), "completed The review.\n\nNoted.")
}

func TestA2AsArtifactIsTheTurnsTextHoweverAReplyIsCut(t *testing.T) {
	for name, cut := range map[string]func(peer){
		"by a stop":          func(p peer) { p.task("CancelTask", "s/m") },
		"by an urgent steer": func(p peer) { p.send(`{"text":"Now.","mode":"steer","urgent":true}`) },
	} {
		t.Run(name, func(t *testing.T) {
			first, second := steerwaytest.NewHold(), steerwaytest.NewHold()
			long := func(context.Context, steerway.Request, func(steerway.Chunk)) (event.Reply, error) {
				return event.Reply{Text: "Long", Cut: event.CutByMaxTokens}, nil
			}
			p := serve(t, steerway.Agent{Model: steerwaytest.NewModel(first.Before(ok), second.After(steerwaytest.Say("Half")), long)}).peer()
			p.say(atOnce(post("m", "s", "Go.")))
			<-first.Reached()
			p.say(atOnce(post("more", "s/m", "More.")))
			first.Release()
			<-second.Reached()
			cut(p)
			p.done("m")
			equal(t, p.task("GetTask", "s/m").Artifacts[0].Parts[0].Text(), as[event.Turn](p.want(200, "GET "+s+"/turns/1", "")).Text)
		})
	}
}

func TestA2ADropsABrokenReplyThatASteerKeepsFromBeingContinued(t *testing.T) {
	var x *site
	breaks := func(ctx context.Context, _ steerway.Request, emit func(steerway.Chunk)) (event.Reply, error) {
		emit(steerway.Chunk{Text: "Half"})
		must(x.rt.Session("s").Steer(ctx, "Left."))
		return event.Reply{}, &steerway.RetryError{Err: io.ErrUnexpectedEOF, After: time.Millisecond}
	}
	x = serve(t, steerway.Agent{Model: steerwaytest.NewModel(breaks, ok)})
	equal(t, gist(x.peer().say(post("m", "s", "Go."))), "completed Done.")
	equal(t, as[event.Turn](x.want(200, "GET "+s+"/turns/1", "")).Text, "Done.")
}

func TestA2ATakesBackAReplyThatASteerCuts(t *testing.T) {
	first := steerwaytest.NewHold()
	endless := func(ctx context.Context, _ steerway.Request, emit func(steerway.Chunk)) (event.Reply, error) {
		emit(steerway.Chunk{Text: "Shipping."})
		emit(steerway.Chunk{Call: &steerway.CallChunk{ID: "c1", Tool: "ship", Input: `{"to":`}})
		<-ctx.Done()
		return event.Reply{}, ctx.Err()
	}
	last := steerwaytest.NewHold()
	p := serve(t, shipping(steerwaytest.NewModel(first.Before(steerwaytest.Say("One.")), endless, last.After(ok)))).peer()
	p.say(atOnce(post("m", "s", "Go.")))
	<-first.Reached()
	p.say(atOnce(post("more", "s/m", "Ship too.")))
	first.Release()
	p.listen("").until("call.delta")
	next := p.updates("SubscribeToTask", named("s/m"))
	equal(t, []string{next(), next()}, []string{"task working", `"\n\nShipping." append=true last=false`})
	p.say(atOnce(post("stop", "s/m", "Do not ship.")))
	equal(t, []string{next(), next()}, []string{`"One." append=false last=true`, `"\n\nDone." append=true last=false`})
	last.Release()
	equal(t, []string{next(), next()}, []string{`"" append=true last=true`, "completed"})
	equal(t, gist(p.task("GetTask", "s/m")), "completed "+as[event.Turn](p.want(200, "GET "+s+"/turns/1", "")).Text)
}

func TestASubagentsCopyOfASteerIsNobodysMessageThere(t *testing.T) {
	hold := steerwaytest.NewHold()
	delegate := steerwaytest.Say("", steerwaytest.Call("delegate", map[string]string{"task": "Dig."}))
	p := serve(t, shipping(steerwaytest.NewModel(delegate, hold.Before(steerwaytest.Say("One.")), steerwaytest.Say("Two."), ok))).peer()
	p.say(atOnce(post("m", "s", "Go.")))
	<-hold.Reached()
	p.say(atOnce(post("left", "s/m", "Left.")))
	copied := as[event.Session](p.want(200, "GET "+s+"~1", "")).Inbox[0].ID
	p.replies(`{"pending":[]}`, "GET "+chatS+"~1/steer", "")
	p.replies(`{"removed":false,"pending":0}`, "DELETE "+chatS+"~1/steer/"+copied, "")
	p.fails(noTask, "GetTask", named("s~1/"+copied))
	hold.Release()
	p.done("m")
	equal(t, historyOf(p.task("GetTask", "s~1/task")), []string{"Dig.", "One.", "Two."})
}
