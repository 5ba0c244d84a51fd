package demo

import (
	"fmt"
	"strings"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
)

// answerAside says how far the work has come, whatever was asked. The last two entries of such a
// request are a notice and the question, which are no part of that work.
func answerAside(req steerway.Request) event.Reply {
	req.History = req.History[:max(len(req.History)-2, 0)]
	const lead = "I am the scripted demo, so I answer every side question with where I stand. "
	s := readScene(req)
	if s.orders == 0 {
		return event.Reply{Text: lead + "I have not been given a task yet."}
	}
	progress := "I have not finished" // history does not tell work that goes on from work that was stopped
	if s.concluded {
		progress = "I have finished"
	}
	task := clip(strings.Join(strings.Fields(s.order.Text), " "), 80)
	return event.Reply{Text: lead + fmt.Sprintf("%s “%s”. Tool calls that have ended for it: %d.", progress, task, len(s.findings))}
}
