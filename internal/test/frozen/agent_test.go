package frozen

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"runtime"
	"strings"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/steerwaytest"
)

// patience bounds a whole run, so that a hang fails.
const patience = time.Minute

// agent is that of the frozen sessions. Its tools call work before they return.
func agent(model steerwaytest.ModelFunc, work func(ctx context.Context, tool string, call *steerway.Call) error) steerway.Agent {
	working := func(name string, effect event.Effect) steerway.Tool {
		return steerway.Tool{Name: name, Effect: effect, Run: func(ctx context.Context, call *steerway.Call) (string, error) {
			return name + " ran", work(ctx, name, call)
		}}
	}
	build, deploy := working("build", event.Write), working("deploy", event.Irreversible)
	build.Detachable, deploy.Approval = true, steerway.Always
	lint := steerway.Tool{
		Name: "lint", Effect: event.Write, Approval: steerway.Always, OffersAlways: true,
		Run: func(context.Context, *steerway.Call) (string, error) { return "lint ran", nil },
	}
	restore := func(ctx context.Context, file steerway.FileRestore) error {
		switch session := file.Path[1:]; session {
		case "rewinding":
			return work(ctx, "restore", &steerway.Call{Session: session})
		case "unrewound":
			runtime.Goexit() // an error would only be a conflict, and this fails the rewind
		}
		return nil
	}
	return steerway.Agent{
		Model: model, Instructions: "Do as you are told.",
		Tools: []steerway.Tool{
			build, deploy, lint, working("charge", event.Irreversible), working("refund", event.Idempotent),
			{Name: "ask", Effect: event.Read, Run: func(_ context.Context, call *steerway.Call) (string, error) {
				return call.Ask("Which branch?")
			}},
			{Name: "form", Effect: event.Read, Run: func(_ context.Context, call *steerway.Call) (string, error) {
				values, err := call.AskForm("How many?", json.RawMessage(`{"type":"object","properties":{"count":{"type":"integer"}},"required":["count"]}`))
				return string(values), err
			}},
			{Name: "serve", Run: func(_ context.Context, call *steerway.Call) (string, error) {
				return "serving", call.Background(func(ctx context.Context, output io.Writer) error {
					must(io.WriteString(output, "listening\n"))
					<-ctx.Done()
					return ctx.Err()
				})
			}},
			{Name: "edit", Effect: event.Write, Run: func(_ context.Context, call *steerway.Call) (string, error) {
				call.NoteFile(steerway.FileExcerpt{Path: "/notes", Digest: "new", Size: 4, To: 4, Written: true})
				return "edited", call.SaveFile(steerway.FileEdit{Path: "/notes", Before: []byte("old\n"), After: []byte("new\n"), Mode: 0o644, Diff: "-old\n+new\n"})
			}},
			{Name: "write", Effect: event.Write, Restore: restore, Run: func(_ context.Context, call *steerway.Call) (string, error) {
				return "written", call.SaveFile(steerway.FileEdit{Path: "/" + call.Session, After: []byte("new\n"), Diff: "+new\n"})
			}},
			{Name: "pay", Run: func(_ context.Context, call *steerway.Call) (string, error) {
				return "", call.Defer("The bank has it.", 0)
			}},
			{Name: "ship", Run: func(_ context.Context, call *steerway.Call) (string, error) {
				return "", call.Defer("The carrier has it.", time.Millisecond)
			}},
			{Name: "hurry", Approval: steerway.Always, QuestionTimeout: time.Millisecond, Run: lint.Run},
			{Name: "delegate", Effect: event.Read, Run: func(_ context.Context, call *steerway.Call) (string, error) {
				return "", call.Delegate("Call ask.", "")
			}},
		},
		Hooks: []steerway.Hook{func(_ context.Context, batch []*steerway.Candidate) error {
			for _, message := range batch {
				if message.Text == "Spam." {
					message.Reject("it is spam")
				}
			}
			return nil
		}},
	}
}

// graph is an agent whose loop drafts, goes on, sends mail and ends with an output. The mail
// of its second turn needs an approval.
var graph = steerway.Agent{Name: "graph", Loop: func(ctx context.Context, turn *steerway.Turn) error {
	mail := steerway.Tool{Name: "mail", Run: func(context.Context, *steerway.Call) (string, error) { return "sent", nil }}
	if turn.Number() == 2 {
		mail.Approval = steerway.Always
	}
	for {
		step, err := turn.Next(ctx)
		if step == nil {
			return err
		}
		var place struct{ Draft string }
		if check(turn.LoadState(ctx, &place)); place.Draft == "" {
			place.Draft = "A draft."
			check(step.Reply(ctx, event.Reply{Text: place.Draft}))
			check(step.Continue(ctx, "Check the draft."))
			check(turn.SaveState(ctx, place))
			continue
		}
		status, output, err := turn.Do(ctx, "mail", mail, place)
		if err != nil || status == event.CallPending {
			return err
		}
		if isOver, err := turn.End(ctx, map[string]string{"mail": output}); isOver || err != nil {
			return err
		}
	}
}}

// obey is a model that does what the last entry says: "Call a b.", "Fail.",
// "Be refused.", "Be busy once." or "Edit for ever.".
func obey(ctx context.Context, req steerway.Request, emit func(steerway.Chunk)) (event.Reply, error) {
	last := req.History[len(req.History)-1].Text
	reply := event.Reply{Text: "Done.", Usage: event.Usage{Input: 30, Output: 2, Cached: 10}}
	switch tools, calls := strings.CutPrefix(last, "Call "); {
	case req.Compaction && req.Session == "failed":
		return event.Reply{}, errors.New("no summary today")
	case req.Compaction:
		reply.Text = "They talked about the release."
	case last == "Fail.":
		return event.Reply{}, errors.New("the quota is used up")
	case last == "Be refused.":
		return event.Reply{}, steerway.ErrContentRefused
	case last == "Be busy once.":
		// What was emitted stays in history, so the retry has another last entry.
		emit(steerway.Chunk{Text: "One moment."})
		return event.Reply{}, &steerway.RetryError{Err: errors.New("the host is busy"), After: 100 * time.Millisecond}
	case last == "Edit for ever.":
		emit(steerway.Chunk{Text: "Editing."})
		emit(steerway.Chunk{Call: &steerway.CallChunk{ID: "endless", Tool: "build", Input: `{"a":`}})
		<-ctx.Done()
		return event.Reply{}, ctx.Err()
	case calls:
		reply.Text, reply.Reasoning, reply.Raw = "Calling.", "A tool will do.", json.RawMessage(`{"signature":"<a&b>"}`)
		for tool := range strings.FieldsSeq(strings.TrimSuffix(tools, ".")) {
			reply.Calls = append(reply.Calls, event.Call{ID: tool, Tool: tool, Input: json.RawMessage(`{"z":1,"a":"<é>"}`)})
		}
	}
	return reply, nil
}
