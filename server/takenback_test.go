package server_test

import (
	"context"
	"strings"
	"testing"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/steerwaytest"
)

func TestWordsThatWereTakenBackAreShownOnlyToTheirSenderAndToInspect(t *testing.T) {
	first, second := steerwaytest.NewHold(), steerwaytest.NewHold()
	x := serve(t, steerway.Agent{
		Model: steerwaytest.NewModel(steerwaytest.Say("", steerwaytest.Call("delegate", nil)), first.Before(ok), second.Before(ok), ok, ok, ok),
		Tools: []steerway.Tool{{Name: "delegate", Run: func(_ context.Context, c *steerway.Call) (string, error) { return "", c.Delegate("Work.", "") }}},
		Hooks: []steerway.Hook{func(_ context.Context, batch []*steerway.Candidate) error {
			for _, c := range batch {
				if c.Text == "<rejected>" {
					c.Reject("no")
				}
			}
			return nil
		}},
	})
	ana := x.token("ana", "s", "read", "send")
	steer := func(id string) {
		x.want(202, "POST "+s+"/messages", `{"id":"`+id+`","text":"<`+id+`>","mode":"steer"}`, ana...)
	}
	steer("redacted")
	<-first.Reached()
	for _, id := range []string{"withdrawn", "reworded", "rejected", "kept"} {
		steer(id)
	}
	first.Release()
	<-second.Reached() // the subagent has read them
	x.want(200, "DELETE "+s+"/messages/withdrawn", "")
	x.want(200, "PATCH "+s+"/messages/reworded", `{"text":"<new>"}`)
	second.Release()
	x.done("kept")
	x.want(200, "POST "+s+"/messages/redacted/redact", "")

	const all = "kept new redacted rejected reworded withdrawn"
	for name, c := range map[string]struct {
		header []string
		want   string
	}{"the sender": {ana, all}, "inspect": {x.token("bo", "s", "inspect"), all}, "read": {x.token("bo", "s", "read"), "kept new"}} {
		var seen strings.Builder
		for session, last := range map[string]string{s: "history.redacted", s + "~1": "session.closed"} {
			for _, e := range x.listenTo(session, "", c.header...).until(last) {
				seen.Write(must(e.MarshalJSON()))
			}
			seen.Write(x.want(200, "GET "+session+"/transcript", "", c.header...).body)
			seen.Write(x.want(200, "GET "+session, "", c.header...).body)
		}
		for _, id := range []string{"redacted", "withdrawn", "reworded", "rejected"} {
			seen.Write(x.want(200, "GET "+s+"/messages/"+id, "", c.header...).body)
		}
		equal(t, name+": "+markersIn(seen.String()), name+": "+c.want)
	}
}
