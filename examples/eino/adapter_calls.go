package main

// Tool calls: their streaming, their approvals, and their way through the gate.

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/cloudwego/eino/adk"
	"github.com/cloudwego/eino/components/tool"
	"github.com/cloudwego/eino/compose"
	"github.com/cloudwego/eino/schema"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
)

type callKey struct{}

// CallFrom gives a tool its Steerway call: its key, the session's metadata, and
// Ask. It returns nil outside a call.
func CallFrom(ctx context.Context) *steerway.Call {
	call, _ := ctx.Value(callKey{}).(*steerway.Call)
	return call
}

// callStream shows the calls of one reply as they come, which also lets a steer
// cut that reply.
type callStream struct {
	policies map[string]Policy
	emit     func(steerway.Chunk)
	// indexes has Eino's index of each call, in order. It is nil for a call that came whole.
	indexes []*int
}

func (s *callStream) add(piece schema.ToolCall) {
	index := slices.IndexFunc(s.indexes, func(known *int) bool { return known != nil && piece.Index != nil && *known == *piece.Index })
	if index < 0 {
		index, s.indexes = len(s.indexes), append(s.indexes, piece.Index)
	}
	name := piece.Function.Name
	s.emit(steerway.Chunk{Call: &steerway.CallChunk{
		Index: index, ID: piece.ID, Tool: name, Input: piece.Function.Arguments, Effect: s.policies[name].Effect,
	}})
}

// dropUnfinished removes the calls of a cut reply from the first unfinished one on,
// and returns the names of their tools.
func dropUnfinished(message *schema.Message) (begun []string) {
	whole := slices.IndexFunc(message.ToolCalls, func(call schema.ToolCall) bool { return !json.Valid([]byte(call.Function.Arguments)) })
	if whole < 0 {
		return nil
	}
	for _, call := range message.ToolCalls[whole:] {
		begun = append(begun, call.Function.Name)
	}
	message.ToolCalls = message.ToolCalls[:whole]
	return begun
}

func (r *einoRun) markApprovals(ctx context.Context, calls []event.Call) error {
	for i, call := range calls {
		needs := r.opts.Tools[call.Tool].Approval
		if needs == nil || call.Malformed != "" {
			continue
		}
		session, err := r.turn.Session().Info(ctx)
		if err != nil {
			return err
		}
		calls[i].Approval = needs(steerway.Proposal{Input: call.Input, Session: session.ID, Metadata: session.Metadata, Workspace: session.Workspace, Tenant: session.Tenant})
		calls[i].ApprovalText = r.opts.Tools[call.Tool].ApprovalText
	}
	return nil
}

// call runs one tool if Steerway starts it. Eino begins all the calls of a reply
// at once; Start puts them in order, and applies the gate and the approval.
//
// The model learns each result from the log, so what Eino is given is unused, and
// a tool's error is a failed result instead of the end of the run.
func (r *einoRun) call(ctx context.Context, id string, runTool func(context.Context, io.Writer) error) error {
	for {
		call, err := r.step.Start(ctx, id)
		if call == nil {
			return err
		}
		var output strings.Builder
		callErr := r.attempt(ctx, call, io.MultiWriter(&output, call.Output), runTool)
		if err := r.step.Finish(context.WithoutCancel(ctx), call, output.String(), callErr); err != nil || !errors.Is(callErr, steerway.ErrAsked) {
			return err
		}
	}
}

func (r *einoRun) attempt(ctx context.Context, call *steerway.Call, output io.Writer, runTool func(context.Context, io.Writer) error) (err error) {
	// A call left without a result would keep those behind it waiting.
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("panic: %v", value)
		}
	}()
	ctx, release := endingWith(context.WithValue(ctx, callKey{}, call), call.Context())
	defer release()
	return runTool(ctx, output)
}

// gate covers Eino's four kinds of tool.
func (r *einoRun) gate() compose.ToolMiddleware {
	unused := &schema.ToolResult{Parts: []schema.ToolOutputPart{{Type: schema.ToolPartTypeText}}}
	return compose.ToolMiddleware{
		Invokable: func(next compose.InvokableToolEndpoint) compose.InvokableToolEndpoint {
			return gated(r, next, func(w io.Writer, out *compose.ToolOutput) error {
				_, err := io.WriteString(w, out.Result)
				return err
			}, func() *compose.ToolOutput { return &compose.ToolOutput{} })
		},
		Streamable: func(next compose.StreamableToolEndpoint) compose.StreamableToolEndpoint {
			return gated(r, next, func(w io.Writer, out *compose.StreamToolOutput) error {
				return each(out.Result, func(text string) { fmt.Fprint(w, text) })
			}, func() *compose.StreamToolOutput { return &compose.StreamToolOutput{Result: streamOf("")} })
		},
		EnhancedInvokable: func(next compose.EnhancedInvokableToolEndpoint) compose.EnhancedInvokableToolEndpoint {
			return gated(r, next, func(w io.Writer, out *compose.EnhancedInvokableToolOutput) error {
				_, err := io.WriteString(w, textOf(out.Result))
				return err
			}, func() *compose.EnhancedInvokableToolOutput {
				return &compose.EnhancedInvokableToolOutput{Result: unused}
			})
		},
		EnhancedStreamable: func(next compose.EnhancedStreamableToolEndpoint) compose.EnhancedStreamableToolEndpoint {
			return gated(r, next, func(w io.Writer, out *compose.EnhancedStreamableToolOutput) error {
				return each(out.Result, func(result *schema.ToolResult) { fmt.Fprint(w, textOf(result)) })
			}, func() *compose.EnhancedStreamableToolOutput {
				return &compose.EnhancedStreamableToolOutput{Result: streamOf(unused)}
			})
		},
	}
}

func gated[Out any, Endpoint ~func(context.Context, *compose.ToolInput) (Out, error)](r *einoRun, next Endpoint, write func(io.Writer, Out) error, blank func() Out) Endpoint {
	return func(ctx context.Context, input *compose.ToolInput) (Out, error) {
		return blank(), r.call(ctx, input.CallID, func(ctx context.Context, w io.Writer) error {
			out, err := next(ctx, input)
			if err != nil {
				return err
			}
			return write(w, out)
		})
	}
}

// unknownTool is gated by itself, as Eino gives it no middleware.
func (r *einoRun) unknownTool(ctx context.Context, name, input string) (string, error) {
	return "", r.call(ctx, compose.GetToolCallID(ctx), func(ctx context.Context, w io.Writer) error {
		handle := r.config.ToolsConfig.UnknownToolsHandler
		if handle == nil {
			return fmt.Errorf("there is no tool %q", name)
		}
		output, err := handle(ctx, name, input)
		fmt.Fprint(w, output)
		return err
	})
}

// unlessSteered wraps a tool inside all of the user's middleware, which may wait or
// retry after the gate. Only a read runs if a steer has come since its call started.
func unlessSteered[In, Out any, Endpoint ~func(context.Context, In, ...tool.Option) (Out, error)](r *einoRun, name string, next Endpoint) Endpoint {
	if r.opts.Tools[name].Effect == event.Read {
		return next
	}
	return func(ctx context.Context, input In, opts ...tool.Option) (out Out, err error) {
		steered, err := CallFrom(ctx).Steered()
		if err != nil {
			return out, err
		}
		if steered {
			return out, errors.New("a steer came while the call was held up, so this attempt was not made; repeat it if it still applies")
		}
		return next(ctx, input, opts...)
	}
}

func (h *last) WrapInvokableToolCall(_ context.Context, next adk.InvokableToolCallEndpoint, t *adk.ToolContext) (adk.InvokableToolCallEndpoint, error) {
	return unlessSteered(h.einoRun, t.Name, next), nil
}

func (h *last) WrapStreamableToolCall(_ context.Context, next adk.StreamableToolCallEndpoint, t *adk.ToolContext) (adk.StreamableToolCallEndpoint, error) {
	return unlessSteered(h.einoRun, t.Name, next), nil
}

func (h *last) WrapEnhancedInvokableToolCall(_ context.Context, next adk.EnhancedInvokableToolCallEndpoint, t *adk.ToolContext) (adk.EnhancedInvokableToolCallEndpoint, error) {
	return unlessSteered(h.einoRun, t.Name, next), nil
}

func (h *last) WrapEnhancedStreamableToolCall(_ context.Context, next adk.EnhancedStreamableToolCallEndpoint, t *adk.ToolContext) (adk.EnhancedStreamableToolCallEndpoint, error) {
	return unlessSteered(h.einoRun, t.Name, next), nil
}
