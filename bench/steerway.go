package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/bench/internal/measure"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/steerwaytest"
	"github.com/steerway/steerway/store"
)

// unlimited lifts the limits that a trial would reach. DBOS has none of them.
const unlimited = 1 << 30

type steerwaySystem struct{ *steerway.Runtime }

func openSteerway(ctx context.Context, db database, agent *measure.Agent) (measure.System, error) {
	model := func(_ context.Context, req steerway.Request, _ func(steerway.Chunk)) (event.Reply, error) {
		return reply(req, agent.Model(req.Session)), nil
	}
	act := steerway.Tool{Name: "act", Effect: event.Irreversible, Run: func(ctx context.Context, call *steerway.Call) (string, error) {
		return "", agent.Tool(ctx, call.Session)
	}}
	s, err := db.open(ctx)
	if err != nil {
		return nil, err
	}
	rt, err := newRuntime(s, steerway.Agent{Model: steerwaytest.ModelFunc(model), Tools: []steerway.Tool{act}, ContextWindow: unlimited})
	return steerwaySystem{rt}, err
}

func newRuntime(s store.Store, agent steerway.Agent) (*steerway.Runtime, error) {
	rt, err := steerway.New(steerway.Config{Store: s, Agents: []steerway.Agent{agent}, Limits: steerway.Limits{Pending: unlimited, Steps: unlimited}})
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return rt, nil
}

// reply asks for a call, under an id of its own as a provider does, or ends the turn.
func reply(req steerway.Request, call bool) event.Reply {
	if !call {
		return event.Reply{Text: "Done."}
	}
	return event.Reply{Calls: []event.Call{{ID: "c" + strconv.FormatInt(req.History[len(req.History)-1].Seq, 10), Tool: "act"}}}
}

func (s steerwaySystem) Create(ctx context.Context, session string) error {
	_, err := s.Session(session).Configure(ctx, event.SettingsEdit{})
	return err
}

func (s steerwaySystem) Accept(ctx context.Context, session, id string) error {
	_, err := s.Session(session).Send(ctx, event.Message{ID: id, Text: measure.Text, Mode: event.Inject})
	return err
}

func (s steerwaySystem) Start(ctx context.Context, session, id string) error {
	_, err := s.Session(session).Send(ctx, event.Message{ID: id, Text: measure.Text, Mode: event.Followup})
	return err
}

func (s steerwaySystem) Wait(ctx context.Context, session, id string) error {
	r, err := s.Session(session).Wait(ctx, id, event.UntilDone)
	if err == nil && r.Outcome != event.Completed && r.Outcome != event.Interrupted {
		err = fmt.Errorf("message %s is %s, and its turn %q", id, r.State, r.Outcome)
	}
	return err
}

func (s steerwaySystem) Stop(ctx context.Context, session string) error {
	_, err := s.Session(session).Interrupt(ctx, event.Stop{})
	return err
}

func (s steerwaySystem) Stored(ctx context.Context, session string) (t measure.Tally, err error) {
	info, err := s.Session(session).Info(ctx)
	if err != nil {
		return t, err
	}
	for e, err := range s.Session(session).Events(ctx, 0) {
		if err != nil {
			return t, err
		}
		switch body := e.Body.(type) {
		case *event.InboxAccepted:
			t.Messages += count(body.Text == measure.Text)
		case *event.CallFinished:
			t.Calls += count(body.Status == event.CallCompleted)
		case *event.TurnEnded:
			t.Stopped = body.Outcome == event.Interrupted
		}
		if e.Seq == info.Seq {
			break
		}
	}
	return t, nil
}

func count(yes bool) int {
	if yes {
		return 1
	}
	return 0
}
