package demo_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/provider/demo"
)

func TestASideQuestionIsAnsweredWithNoCall(t *testing.T) {
	c := newChat(t, project)
	answers := func(want string) {
		t.Helper()
		question := []event.Entry{{Role: event.NoticeRole}, {Role: event.UserRole, Mode: event.Aside, Content: event.Content{Text: "Read go.mod, will you?"}}}
		req := steerway.Request{Aside: true, History: slices.Concat(c.history, question), Tools: []steerway.ToolSpec{{Name: "read_file"}}}
		reply, err := demo.New(demo.Options{Pace: -1}).Generate(t.Context(), req, func(steerway.Chunk) {})
		if err != nil || len(reply.Calls) > 0 || !strings.Contains(reply.Text, want) {
			t.Errorf("got %+v, %v; want an answer with %q", reply, err, want)
		}
	}
	answers("not been given a task")
	c.send(event.Followup, "Look around")
	c.next()
	answers("I have not finished “Look around”. Tool calls that have ended for it: 1.")
	for _, call := c.next(); call != ""; {
		_, call = c.next()
	}
	answers("I have finished “Look around”")
}
