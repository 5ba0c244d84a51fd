package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/bench/internal/measure"
	"github.com/steerway/steerway/client"
	"github.com/steerway/steerway/event"
)

const (
	// steppingAgent is the server's agent whose built-in loop does what the worker does.
	steppingAgent = "stepping"
	// callsPerTurn is how many steps of a turn have a call. One more ends the turn.
	callsPerTurn = 40
	// requestsPerStep are next, reply, start and finish.
	requestsPerStep = 4
)

func stepAtOnce(_ context.Context, req steerway.Request, _ func(steerway.Chunk)) (event.Reply, error) {
	return reply(req, req.History[len(req.History)-1].Step < callsPerTurn), nil
}

// workerSteps times g.size pairs of turns on a server in another process. The built-in loop runs
// one of each pair, and a worker in this process the other.
func workerSteps(ctx context.Context, g growth) (_ []figure, err error) {
	c := &crowd{token: rand.Text(), http: &http.Client{Transport: &http.Transport{}}}
	stopServer, err := c.startServer(ctx, g)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, stopServer()) }()

	var builtIn, worker, bare []float64
	for i := range g.size {
		inside, insideErr := timeTurn(ctx, c.api.Session("in"+strconv.Itoa(i)), steppingAgent, func(context.Context, string) error { return nil })
		outside, outsideErr := timeTurn(ctx, c.api.Session("out"+strconv.Itoa(i)), "external", c.work)
		requests, requestsErr := c.timeBareRequests(ctx)
		if err := errors.Join(insideErr, outsideErr, requestsErr); err != nil {
			return nil, err
		}
		builtIn, worker, bare = append(builtIn, inside), append(worker, outside), append(bare, requests)
	}
	inside, outside := measure.Median(builtIn), measure.Median(worker)
	return []figure{
		{"built_in_step", "µs", inside, nil},
		{"bare_requests", "µs", measure.Median(bare), nil},
		{"step", "µs", outside, nil},
		{"ratio", "×", outside / inside, new(2.0)},
	}, nil
}

// timeTurn returns the microseconds of a step, in a turn that run sees to its end.
func timeTurn(ctx context.Context, s *client.Session, agent string, run func(ctx context.Context, session string) error) (float64, error) {
	if _, err := s.Configure(ctx, event.SettingsEdit{Agent: agent}); err != nil {
		return 0, err
	}
	began := time.Now()
	r, err := s.Followup(ctx, measure.Text)
	if err == nil {
		err = run(ctx, s.ID())
	}
	if err == nil {
		_, err = s.Wait(ctx, r.ID, event.UntilDone)
	}
	took := time.Since(began)
	if err != nil {
		return 0, err
	}
	page, err := s.Transcript(ctx, event.TranscriptQuery{})
	completed := 0
	for _, entry := range page.Entries {
		completed += count(entry.Role == event.ToolRole && entry.Status == event.CallCompleted)
	}
	if err == nil && completed != callsPerTurn {
		err = fmt.Errorf("session %s has %d completed calls of %d", s.ID(), completed, callsPerTurn)
	}
	return measure.Micros(took) / callsPerTurn, err
}

// timeBareRequests returns the microseconds of as many requests as a step has, if they do nothing.
func (c *crowd) timeBareRequests(ctx context.Context) (float64, error) {
	began := time.Now()
	for range callsPerTurn * requestsPerStep {
		if err := c.exchange(ctx, http.MethodGet, "/healthz", nil, new(struct{})); err != nil {
			return 0, err
		}
	}
	return measure.Micros(time.Since(began)) / callsPerTurn, nil
}

// exchange sends in as JSON, unless it is nil, and decodes the reply into out.
func (c *crowd) exchange(ctx context.Context, method, path string, in, out any) (err error) {
	var data []byte
	if in != nil {
		if data, err = json.Marshal(in); err != nil {
			return err
		}
	}
	body, err := c.request(ctx, method, path, data, nil)
	if err != nil {
		return err
	}
	defer body.Close()
	if data, err = io.ReadAll(body); err != nil {
		return err
	}
	return json.Unmarshal(data, out)
}

// work runs a session's turn as the manual tells a worker to, with a heartbeat open beside it.
func (c *crowd) work(ctx context.Context, session string) (err error) {
	var work event.Work
	if err := c.exchange(ctx, http.MethodPost, "/v1/work", map[string]any{"session": session, "wait": 10}, &work); err != nil {
		return err
	}
	post := func(path string, in, out any) error {
		return c.exchange(ctx, http.MethodPost, "/v1/leases/"+work.Lease+path, in, out)
	}
	var heartbeat sync.WaitGroup
	var heartbeatErr error
	heartbeat.Go(func() { heartbeatErr = post("/heartbeat", map[string]any{"wait": work.TTL / 3}, new(event.Signal)) })
	defer func() {
		heartbeat.Wait()
		err = errors.Join(err, heartbeatErr)
	}()

	for after := int64(0); ; {
		var next event.Boundary
		if err := post("/next", map[string]any{"after": after}, &next); err != nil || next.Step == 0 {
			return err
		}
		after = next.Seq
		step := "/steps/" + strconv.Itoa(next.Step)
		var stored struct{ Calls []string }
		if err := post(step+"/reply", reply(steerway.Request{History: next.History}, next.Step <= callsPerTurn), &stored); err != nil {
			return err
		}
		for _, id := range stored.Calls {
			var start event.Start
			if err := post(step+"/calls/"+id+"/start", nil, &start); err != nil {
				return err
			}
			if !start.Run {
				return fmt.Errorf("call %s of %s may not run: %+v", id, session, start)
			}
			if err := post(step+"/calls/"+id+"/finish", map[string]any{"output": ""}, new(struct{})); err != nil {
				return err
			}
		}
	}
}
