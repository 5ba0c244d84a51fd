//go:build unix

package e2e

import (
	"fmt"
	"slices"
	"strings"

	"github.com/steerway/steerway/client"
	"github.com/steerway/steerway/event"
)

// jobs are what the sessions that a kill finds in mid-call are told to do.
var jobs = []string{"command", "question", "delegate command", "delegate question"}

// playJob replies for such a session, and says whether the request was one's. Its
// last words repeat its call's result.
func playJob(r *request) bool {
	verb, rest, _ := strings.Cut(r.said()[0], " ")
	switch {
	case verb != "command" && verb != "question" && verb != "delegate":
		return false
	case len(r.texts("tool")) > 0:
		r.answer(strings.Join(r.texts("tool"), "\n"))
	case verb == "command":
		r.command("echo " + rest + " >> ran; echo began; " + untilReleased)
	case verb == "question":
		r.call("ask_human", `{"question":"Go on?"}`)
	default:
		r.call("delegate", fmt.Sprintf(`{"task":%q}`, rest))
	}
	return true
}

func jobSession(job string, life int) string {
	return fmt.Sprintf("%s-%d", strings.ReplaceAll(job, " ", "-"), life)
}

// startJobs returns once each job is in the middle of its call.
func (u user) startJobs(api *client.Client, life int) {
	for _, job := range jobs {
		id := jobSession(job, life)
		must(api.Session(id).Send(u.t.Context(), event.Message{ID: "job", Text: job + " " + id}))
	}
	for _, job := range jobs {
		u.awaitCall(api, jobSession(job, life))
	}
}

func (u user) awaitCall(api *client.Client, session string) {
	for e, err := range api.Session(session).Events(u.t.Context(), 0) {
		switch body := must(e, err).Body.(type) {
		case *event.CallDelegated:
			u.awaitCall(api, body.Session)
			return
		case *event.QuestionOpened:
			return
		case *event.Delta:
			if body.Kind == event.OutputDelta {
				return
			}
		case *event.TurnEnded:
			u.t.Fatalf("%s ended before its call began: %+v", session, body)
		}
	}
}

// finishJobs checks that each question is still there to answer, that each killed
// command ran once and is reported as unknown, and that no command ran twice.
func (u user) finishJobs(api *client.Client, lives int) {
	ctx := u.t.Context()
	ran := slices.Sorted(strings.FieldsSeq(u.read("ran")))
	equal(u.t, ran, slices.Compact(slices.Clone(ran)))
	for life := range lives {
		for _, job := range jobs {
			session, want := api.Session(jobSession(job, life)), "[unknown]"
			if strings.HasSuffix(job, "question") {
				want = "for " + session.ID()
				questions := must(session.Info(ctx)).Questions
				if len(questions) != 1 || session.Answer(ctx, questions[0].ID, event.Answer{Text: want}) != nil {
					u.t.Fatalf("cannot answer %s, which has the questions %v", session.ID(), questions)
				}
			} else if !slices.Contains(ran, session.ID()) {
				u.t.Errorf("the command of %s never ran", session.ID())
			}
			equal(u.t, must(session.Wait(ctx, "job", event.UntilDone)).State, event.MessageCompleted)
			turn := must(session.Turn(ctx, 1))
			contains(u.t, turn.Text, want)
			equal(u.t, len(turn.Calls), 1)
		}
	}
	u.t.Logf("%d commands ran", len(ran))
}
