package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/bench/internal/measure"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/provider/anthropic"
	"github.com/steerway/steerway/provider/openai"
)

const (
	bytesPerToken = 4
	// timedSteps is how many short steps a timed turn has. Together they add about 3 KB to its history.
	timedSteps = 20
	// tokensPerRound gives the usual size 10 rounds, and a small one fewer.
	tokensPerRound = 10_000
)

var providerNames = []string{"anthropic", "responses", "chat"}

func openProvider(name, url string) (steerway.Model, error) {
	switch name {
	case "anthropic":
		return anthropic.New("bench", anthropic.Options{BaseURL: url, APIKey: "unused"})
	case "responses":
		return openai.New("bench", openai.Options{BaseURL: url, APIKey: "unused"})
	}
	return openai.Compatible("bench", openai.Options{BaseURL: url})
}

// countedModel ends each turn after as many steps as the Sender of its message says.
type countedModel struct {
	steerway.Model
	// held is sent to once the host has begun a reply that never ends.
	held chan struct{}
}

func (m countedModel) Generate(ctx context.Context, req steerway.Request, emit func(steerway.Chunk)) (event.Reply, error) {
	last := req.History[len(req.History)-1]
	if last.Text == heldReply {
		return m.Model.Generate(ctx, req, func(steerway.Chunk) { m.held <- struct{}{} })
	}
	reply, err := m.Model.Generate(ctx, req, emit)
	// Each step so far has added a reply and a result to the turn's message.
	done := 0
	if last.Role == event.ToolRole {
		done = last.Step
	}
	if req.History[len(req.History)-1-2*done].Sender == strconv.Itoa(done+1) {
		reply = event.Reply{Text: "Done.", Usage: reply.Usage}
	}
	return reply, err
}

// historyRuntime runs sessions on one of the providers.
type historyRuntime struct {
	*steerway.Runtime
	held chan struct{}
}

func openHistoryRuntime(ctx context.Context, db database, provider, url string) (historyRuntime, error) {
	model, err := openProvider(provider, url)
	if err != nil {
		return historyRuntime{}, err
	}
	s, err := db.open(ctx)
	if err != nil {
		return historyRuntime{}, err
	}
	act := steerway.Tool{Name: "act", Effect: event.Irreversible, Run: func(_ context.Context, call *steerway.Call) (string, error) {
		if len(call.Input) < inputBytes {
			return "ok", nil
		}
		return sourceCode(resultBytes) + "\n", nil
	}}
	held := make(chan struct{})
	rt, err := newRuntime(s, steerway.Agent{Model: countedModel{model, held}, Tools: []steerway.Tool{act}, ContextWindow: unlimited})
	return historyRuntime{rt, held}, err
}

// turn runs so many steps with replies of one kind, and returns the CPU time of the whole process for each.
func (rt historyRuntime) turn(ctx context.Context, session, kind string, steps int) (micros float64, err error) {
	began := ownCPU()
	receipt, err := rt.Session(session).Send(ctx, event.Message{Text: kind, Mode: event.Followup, Sender: strconv.Itoa(steps)})
	if err != nil {
		return 0, err
	}
	err = steerwaySystem{rt.Runtime}.Wait(ctx, session, receipt.ID)
	return measure.Micros(ownCPU()-began) / float64(steps), err
}

// fill gives a session a history of so many tokens, step by step. It returns the bytes of the last request.
func (rt historyRuntime) fill(ctx context.Context, session string, tokens int) (int, error) {
	steps := 1 + (tokens*bytesPerToken+stepBytes-1)/stepBytes
	if _, err := rt.turn(ctx, session, longReply, steps); err != nil {
		return 0, err
	}
	turn, err := rt.Session(session).Turn(ctx, 1)
	// Requests grow evenly from almost nothing, so the last has twice the mean.
	sent := 2 * turn.Usage.Input / steps
	if err == nil && sent < tokens {
		err = fmt.Errorf("the host was sent %d tokens of a history of %d", sent, tokens)
	}
	return sent * bytesPerToken, err
}

// forEachProvider returns a part that takes a measure of each provider, with g.size tokens of history.
func forEachProvider(take func(ctx context.Context, g growth, provider, url string) ([]figure, error)) func(context.Context, growth) ([]figure, error) {
	return func(ctx context.Context, g growth) (figures []figure, _ error) {
		url, stop, err := startHistoryHost(ctx)
		if err != nil {
			return nil, err
		}
		err = profiled(g.cpuProfile, func() error {
			for _, provider := range providerNames {
				taken, err := take(ctx, g, provider, url)
				if figures = append(figures, taken...); err != nil {
					return err
				}
			}
			return nil
		})
		return figures, errors.Join(err, stop())
	}
}

// historyCPU takes means rather than medians, since a collection of garbage falls in only some turns.
func historyCPU(ctx context.Context, g growth, provider, url string) (_ []figure, err error) {
	db, err := g.dbs.create(ctx, g.store)
	if err != nil {
		return nil, err
	}
	rt, err := openHistoryRuntime(ctx, db, provider, url)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, rt.Close()) }()

	var none, long, socket float64
	rounds := 1 + (g.size-1)/tokensPerRound
	for round := range rounds {
		session := "s" + strconv.Itoa(round)
		size, fillErr := rt.fill(ctx, session, g.size)
		createErr := steerwaySystem{rt.Runtime}.Create(ctx, "new-"+session)
		withNone, noneErr := rt.turn(ctx, "new-"+session, shortReply, timedSteps)
		withLong, longErr := rt.turn(ctx, session, shortReply, timedSteps)
		empty, emptyErr := postCPU(ctx, url, 1)
		full, fullErr := postCPU(ctx, url, size)
		if err := errors.Join(fillErr, createErr, noneErr, longErr, emptyErr, fullErr); err != nil {
			return nil, err
		}
		none, long, socket = none+withNone, long+withLong, socket+full-empty
	}
	n := float64(rounds)
	return []figure{
		{provider + "_cpu_none", "µs", none / n, nil},
		{provider + "_cpu", "µs", long / n, nil},
		{provider + "_cpu_socket", "µs", socket / n, nil},
		{provider + "_cpu_ratio", "×", (long - socket) / none, new(2.0)},
	}, nil
}

// postCPU returns the CPU time for posting so many bytes that are ready, in µs.
func postCPU(ctx context.Context, url string, size int) (float64, error) {
	body := make([]byte, size)
	var spent time.Duration
	for range timedSteps {
		began := ownCPU()
		req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
		if err != nil {
			return 0, err
		}
		resp, err := http.DefaultClient.Do(req)
		if err != nil {
			return 0, err
		}
		_, err = io.Copy(io.Discard, resp.Body)
		if err := errors.Join(err, resp.Body.Close()); err != nil {
			return 0, err
		}
		spent += ownCPU() - began
	}
	return measure.Micros(spent) / timedSteps, nil
}
