package server_test

import (
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/steerway/steerway/steerwaytest"
)

// Each way of waiting begins a turn, and returns what the caller is told once its wait is over.
var waysOfWaiting = map[string]func(x *site) string{
	"a blocking A2A send": func(x *site) string {
		return x.peer().say(post("m", "s", "Go.")).Status.Message.Parts[0].Text()
	},
	"an A2A stream": func(x *site) (told string) {
		frames := x.peer().stream("SendStreamingMessage", post("m", "s", "Go."))
		for frame := frames.frame(); frame != nil; frame = frames.frame() {
			var status a2a.TaskStatus
			switch e := decoded[struct{ Result a2a.StreamResponse }]([]byte(frame["data"])).Result.Event.(type) {
			case *a2a.Task:
				status = e.Status
			case *a2a.TaskStatusUpdateEvent:
				status = e.Status
			}
			if status.Message != nil {
				told = status.Message.Parts[0].Text()
			}
		}
		return told
	},
	"a chat message": func(x *site) string { return x.chat("Go.", false) },
}

func TestEveryWaitEndsWhenTheSessionNeedsAResume(t *testing.T) {
	delegate := steerwaytest.Say("", steerwaytest.Call("delegate", map[string]string{"task": "Look."}))
	goesOn := steerwaytest.Say("", steerwaytest.Call("none", nil))
	for way, wait := range waysOfWaiting {
		// pausedAt pauses a session while its model is at hold, and resumes it after the wait.
		pausedAt := func(t *testing.T, hold *steerwaytest.Hold, session string, script ...steerwaytest.ModelFunc) string {
			x := serve(t, shipping(steerwaytest.NewModel(script...)))
			go func() {
				defer hold.Release()
				<-hold.Reached()
				if _, err := x.rt.Session(session).Pause(t.Context()); err != nil {
					t.Error(err)
				}
			}()
			told := wait(x)
			ending := x.listen("")
			x.want(200, "POST /v1/sessions/"+session+"/resume", "")
			ending.until("turn.ended")
			mentions(t, string(x.want(200, "GET "+s+"/turns/1", "").body), `"text":"Done."`)
			return told
		}
		t.Run(way+", paused mid-turn", func(t *testing.T) {
			hold := steerwaytest.NewHold()
			mentions(t, pausedAt(t, hold, "s", hold.Before(goesOn), ok), "The session is paused")
		})
		t.Run(way+", with a paused subagent", func(t *testing.T) {
			hold := steerwaytest.NewHold()
			mentions(t, pausedAt(t, hold, "s~1", delegate, hold.Before(goesOn), ok, ok), "A subagent is paused")
		})
		t.Run(way+", paused before it is sent", func(t *testing.T) {
			x := serve(t, shipping(ok))
			x.want(201, "PUT "+s, "")
			x.want(200, "POST "+s+"/pause", "")
			mentions(t, wait(x), "The session is paused")
		})
		t.Run(way+", paused while it is queued", func(t *testing.T) {
			hold := steerwaytest.NewHold()
			x := serve(t, shipping(steerwaytest.NewModel(hold.Before(ok))))
			x.send(`{"text":"First."}`)
			<-hold.Reached()
			before := x.info().Seq
			go func() {
				defer hold.Release()
				for range x.rt.Session("s").Events(t.Context(), before) {
					break // the next event accepts the second message
				}
				if _, err := x.rt.Session("s").Pause(t.Context()); err != nil {
					t.Error(err)
				}
			}()
			mentions(t, wait(x), "The session is paused")
			equal(t, len(x.info().Inbox), 1)
		})
	}
}

func TestAnA2AWaitEndsWhenTheTaskAheadAsksAQuestion(t *testing.T) {
	hold := steerwaytest.NewHold()
	p := serve(t, shipping(steerwaytest.NewModel(hold.Before(askHue)))).peer()
	p.say(atOnce(post("a", "s", "Paint it.")))
	<-hold.Reached()
	next := p.updates("SendStreamingMessage", post("b", "s", "Then dry it."))
	equal(t, next(), "task submitted")
	hold.Release()
	equal(t, []string{next(), next()}, []string{"submitted", "end"})
	mentions(t, p.task("GetTask", "s/b").Status.Message.Parts[0].Text(), "an earlier one, which needs input")
}
