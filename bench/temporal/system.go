package main

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
	"google.golang.org/grpc"

	"github.com/steerway/steerway/bench/internal/measure"
)

const (
	queue    = "bench"
	nextTurn = "next_turn"
	nextStep = "next_step"
	// called is a call's result, by which history tells it from a model's.
	called = "called"
)

// system keeps a session as one workflow, whose inbox is signals and whose model
// requests and calls are eager activities.
type system struct {
	client   client.Client
	worker   worker.Worker
	agent    *measure.Agent
	sessions sync.Map
	eager    atomic.Int64
}

type session struct {
	ended chan error
	// An activity learns of a cancellation only by its heartbeat, so Stop ends
	// calls itself.
	calls    context.Context
	endCalls context.CancelFunc
}

func connect(ctx context.Context, address string, agent *measure.Agent) (t *system, err error) {
	t = &system{agent: agent}
	options := client.Options{
		HostPort: address, Logger: slog.New(slog.DiscardHandler),
		ConnectionOptions: client.ConnectionOptions{DialOptions: []grpc.DialOption{grpc.WithChainUnaryInterceptor(t.countEager)}},
	}
	for began := time.Now(); ; time.Sleep(200 * time.Millisecond) {
		if t.client, err = client.DialContext(ctx, options); err == nil {
			break
		}
		if ctx.Err() != nil || time.Since(began) > time.Minute {
			return nil, fmt.Errorf("the server did not start: %w", err)
		}
	}
	t.worker = worker.New(t.client, queue, worker.Options{MaxConcurrentWorkflowTaskPollers: 16, DeadlockDetectionTimeout: time.Minute})
	t.worker.RegisterWorkflow(t.converse)
	t.worker.RegisterActivity(t.model)
	t.worker.RegisterActivity(t.tool)
	return t, t.worker.Start()
}

func (t *system) countEager(ctx context.Context, method string, req, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
	err := invoke(ctx, method, req, reply, conn, opts...)
	if completed, ok := reply.(*workflowservice.RespondWorkflowTaskCompletedResponse); ok {
		t.eager.Add(int64(len(completed.GetActivityTasks())))
	}
	return err
}

func (t *system) session(id string) *session {
	s, _ := t.sessions.Load(id)
	return s.(*session)
}

func (t *system) model(_ context.Context, id string) (bool, error) { return t.agent.Model(id), nil }

func (t *system) tool(_ context.Context, id string) (string, error) {
	return called, t.agent.Tool(t.session(id).calls, id)
}

func (t *system) converse(ctx workflow.Context, id string) error {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		StartToCloseTimeout: time.Hour, RetryPolicy: &temporal.RetryPolicy{MaximumAttempts: 1},
	})
	for {
		workflow.GetSignalChannel(ctx, nextTurn).Receive(ctx, nil)
		err := t.turn(ctx, id)
		if !workflow.IsReplaying(ctx) {
			select {
			case t.session(id).ended <- err:
			default: // a workflow task that timed out has run again
			}
		}
		if err != nil {
			return err
		}
	}
}

func (t *system) turn(ctx workflow.Context, id string) error {
	for {
		workflow.GetSignalChannel(ctx, nextStep).ReceiveAsync(nil)
		var call bool
		if err := workflow.ExecuteActivity(ctx, t.model, id).Get(ctx, &call); !call || err != nil {
			return err
		}
		if err := workflow.ExecuteActivity(ctx, t.tool, id).Get(ctx, nil); err != nil {
			return err
		}
	}
}

func (t *system) Create(ctx context.Context, id string) error {
	s := &session{ended: make(chan error, 1)}
	s.calls, s.endCalls = context.WithCancel(context.Background())
	t.sessions.Store(id, s)
	_, err := t.client.ExecuteWorkflow(ctx, client.StartWorkflowOptions{ID: id, TaskQueue: queue}, t.converse, id)
	return err
}

// signal calls the service itself, since the SDK's method takes no request id.
func (t *system) signal(ctx context.Context, session, name, id string) error {
	input, err := converter.GetDefaultDataConverter().ToPayloads(measure.Text)
	if err != nil {
		return err
	}
	_, err = t.client.WorkflowService().SignalWorkflowExecution(ctx, &workflowservice.SignalWorkflowExecutionRequest{
		Namespace: client.DefaultNamespace, WorkflowExecution: &common.WorkflowExecution{WorkflowId: session},
		SignalName: name, RequestId: id, Input: input,
	})
	return err
}

func (t *system) Accept(ctx context.Context, session, id string) error {
	return t.signal(ctx, session, nextStep, id)
}

func (t *system) Start(ctx context.Context, session, id string) error {
	return t.signal(ctx, session, nextTurn, id)
}

func (t *system) Wait(ctx context.Context, session, _ string) error {
	s := t.session(session)
	select {
	case err := <-s.ended:
		if s.calls.Err() != nil {
			return nil // it was stopped
		}
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (t *system) Stop(ctx context.Context, session string) error {
	defer t.session(session).endCalls()
	return t.client.CancelWorkflow(ctx, session, "")
}

func (t *system) Stored(ctx context.Context, session string) (tally measure.Tally, err error) {
	says := func(payloads *common.Payloads, want string) bool {
		var text string
		return converter.GetDefaultDataConverter().FromPayloads(payloads, &text) == nil && text == want
	}
	for history := t.client.GetWorkflowHistory(ctx, session, "", false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); history.HasNext(); {
		e, err := history.Next()
		switch {
		case err != nil:
			return tally, err
		case says(e.GetWorkflowExecutionSignaledEventAttributes().GetInput(), measure.Text):
			tally.Messages++
		case says(e.GetActivityTaskCompletedEventAttributes().GetResult(), called):
			tally.Calls++
		case e.GetEventType() == enums.EVENT_TYPE_WORKFLOW_EXECUTION_CANCEL_REQUESTED:
			tally.Stopped = true
		}
	}
	return tally, nil
}

func (t *system) Close() error {
	t.worker.Stop()
	t.client.Close()
	return nil
}
