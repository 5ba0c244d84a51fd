package steerway_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/steerwaytest"
	"github.com/steerway/steerway/store/sqlite"
)

var ctx = context.Background()

// start returns a session of a new runtime.
func start(agent steerway.Agent) (s *steerway.Session, stop func()) {
	rt, stop := open(agent)
	return rt.Session("pr-42"), stop
}

// open runs an agent on a database that lasts until stop is called.
func open(agent steerway.Agent) (rt *steerway.Runtime, stop func()) {
	dir := must(os.MkdirTemp("", "steerway"))
	db := must(sqlite.Open(ctx, filepath.Join(dir, "steerway.db")))
	rt = must(steerway.New(steerway.Config{Store: db, Agents: []steerway.Agent{agent}}))
	return rt, func() {
		_ = rt.Close()
		_ = os.RemoveAll(dir)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// A steer sent while a tool runs reaches the model in the same turn.
func ExampleSession_Steer() {
	reading := steerwaytest.NewHold()
	read := steerway.NewTool("read_diff", "Read the pull request.", event.Read,
		func(ctx context.Context, _ *steerway.Call, _ struct{}) (string, error) {
			return "3 files changed", reading.Wait(ctx)
		})
	s, stop := start(steerway.Agent{Tools: []steerway.Tool{read}, Model: steerwaytest.NewModel(
		steerwaytest.Say("Reading.", steerwaytest.Call("read_diff", nil)),
		steerwaytest.Say("The migration drops a column."),
	)})
	defer stop()

	must(s.Followup(ctx, "Review the pull request."))
	<-reading.Reached()
	r := must(s.Steer(ctx, "Focus on the migration."))
	fmt.Println(r.State, "on", r.WaitingOn)

	reading.Release()
	r = must(s.Wait(ctx, r.ID, event.UntilDone))
	fmt.Println(r.State, "in turn", r.Turn, "step", r.Step)
	fmt.Println(must(s.Turn(ctx, r.Turn)).Text)
	// Output:
	// pending on tool
	// completed in turn 1 step 2
	// The migration drops a column.
}

// An inject waits for whichever step comes next, and starts none.
func ExampleSession_Inject() {
	s, stop := start(steerway.Agent{Model: steerwaytest.NewModel()})
	defer stop()

	r := must(s.Inject(ctx, "CI is green again."))
	fmt.Println(r.State, "on", r.WaitingOn)
	// Output: pending on wake
}

// A stop says what became of every call, and holds the backlog.
func ExampleSession_Interrupt() {
	deploying := steerwaytest.NewHold()
	deploy := steerway.NewTool("deploy", "Ship a build.", event.Irreversible,
		func(ctx context.Context, _ *steerway.Call, _ struct{}) (string, error) {
			return "", deploying.Wait(ctx)
		})
	s, stop := start(steerway.Agent{Tools: []steerway.Tool{deploy}, Model: steerwaytest.NewModel(
		steerwaytest.Say("Shipping both.", steerwaytest.Call("deploy", nil), steerwaytest.Call("deploy", nil)),
	)})
	defer stop()

	must(s.Followup(ctx, "Ship it."))
	must(s.Send(ctx, event.Message{ID: "notes", Text: "Then write the release notes."}))
	<-deploying.Reached()

	report := must(s.Interrupt(ctx, event.Stop{}))
	for _, call := range report.Calls {
		fmt.Println(call.Tool, call.Status, "check:", call.Check)
	}
	fmt.Println("held:", report.Held)
	// Output:
	// deploy interrupted check: true
	// deploy not_started check: false
	// held: [notes]
}

// The gate keeps an irreversible call from starting over a steer that the model
// has not read.
func ExampleGate() {
	thinking := steerwaytest.NewHold()
	deploy := steerway.NewTool("deploy", "Ship a build.", event.Irreversible,
		func(context.Context, *steerway.Call, struct{}) (string, error) { return "shipped", nil })
	s, stop := start(steerway.Agent{Tools: []steerway.Tool{deploy}, Model: steerwaytest.NewModel(
		thinking.Before(steerwaytest.Say("Shipping.", steerwaytest.Call("deploy", nil))),
		steerwaytest.Say("It can wait until Monday."),
	)})
	defer stop()

	must(s.Followup(ctx, "Ship it."))
	<-thinking.Reached()
	r := must(s.Steer(ctx, "Not on a Friday."))
	thinking.Release()

	turn := must(s.Turn(ctx, must(s.Wait(ctx, r.ID, event.UntilDone)).Turn))
	fmt.Println(turn.Calls[0].Tool, turn.Calls[0].Status)
	fmt.Println(turn.Text)
	// Output:
	// deploy skipped
	// It can wait until Monday.
}

// A call that needs approval parks its turn, on disk, until a person answers.
func ExampleSession_Answer() {
	type Refund struct {
		Cents int `json:"cents"`
	}
	refund := steerway.NewTool("refund", "Pay money back.", event.Irreversible,
		func(context.Context, *steerway.Call, Refund) (string, error) { return "paid", nil })
	refund.Approval = steerway.When(func(in Refund) bool { return in.Cents > 5000 })
	s, stop := start(steerway.Agent{Tools: []steerway.Tool{refund}, Model: steerwaytest.NewModel(
		steerwaytest.Say("", steerwaytest.Call("refund", Refund{Cents: 9000})),
		steerwaytest.Say("Refunded."),
	)})
	defer stop()

	r := must(s.Followup(ctx, "Refund order 7."))
	must(s.Wait(ctx, r.ID, event.UntilDone)) // it also returns once a person is needed
	q := must(s.Info(ctx)).Questions[0]
	fmt.Println(q.Kind, "for", q.Tool, string(q.Input))

	if err := s.Answer(ctx, q.ID, event.Answer{Approve: new(true)}); err != nil {
		log.Fatal(err)
	}
	fmt.Println(must(s.Wait(ctx, r.ID, event.UntilDone)).State)
	// Output:
	// approval for refund {"cents":9000}
	// completed
}

// A worker takes the turns of an external agent. This is what the worker routes do.
func ExampleRuntime_Take() {
	rt, stop := open(steerway.Agent{Name: "billing", External: true})
	defer stop()
	must(rt.Session("order-7").Followup(ctx, "Hello."))

	work := must(rt.Take(ctx, event.WorkQuery{Agents: []string{"billing"}}))
	lease := must(rt.Lease(work.Lease))
	next := must(lease.Next(ctx, 0))
	must(lease.Reply(ctx, next.Step, event.Reply{Text: "You said: " + next.History[0].Text}))
	next = must(lease.Next(ctx, next.Seq))
	fmt.Println(next.Outcome, "-", next.Text)
	// Output: completed - You said: Hello.
}

// A hook judges messages just before they enter history.
func ExampleHook() {
	noPasswords := func(_ context.Context, batch []*steerway.Candidate) error {
		for _, message := range batch {
			if message.Text == "My password is hunter2." {
				message.Reject("it holds a password")
			}
		}
		return nil
	}
	s, stop := start(steerway.Agent{Model: steerwaytest.NewModel(), Hooks: []steerway.Hook{noPasswords}})
	defer stop()

	r := must(s.Followup(ctx, "My password is hunter2."))
	r = must(s.Wait(ctx, r.ID, event.UntilDone))
	fmt.Println(r.State, "because", r.Reason)
	// Output: rejected because it holds a password
}

// A loop of one's own gets the inbox, the stop and recovery from the turn API.
func ExampleTurn_Next() {
	s, stop := start(steerway.Agent{Loop: func(ctx context.Context, turn *steerway.Turn) error {
		for {
			step, err := turn.Next(ctx)
			if step == nil {
				return err
			}
			if !step.Replied() {
				history := step.History()
				if err := step.Reply(ctx, event.Reply{Text: "You said: " + history[len(history)-1].Text}); err != nil {
					return err
				}
			}
			if err := step.Run(ctx); err != nil {
				return err
			}
		}
	}})
	defer stop()

	r := must(s.Followup(ctx, "Hello."))
	r = must(s.Wait(ctx, r.ID, event.UntilDone))
	fmt.Println(must(s.Turn(ctx, r.Turn)).Text)
	// Output: You said: Hello.
}
