package acp

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/steerway/steerway/client"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/cli/render"
	"github.com/steerway/steerway/internal/view"
)

const (
	allowOption  = "allow"
	alwaysOption = "always"
	rejectOption = "reject"
	// textForm asks a question that has no form of its own.
	textForm = `{"type":"object","properties":{"answer":{"type":"string","title":"Answer"}},"required":["answer"]}`
)

// question is an open question, and how it has been put to the person.
type question struct {
	event.Question
	// withdraw is set while the editor has it in a dialog.
	withdraw context.CancelFunc
	// inThread says that it is to be answered by a prompt, and shown that it has
	// been put that way. Neither is ever true of an approval.
	inThread, shown bool
}

// askAll puts to the person every open question that is not before them.
func (s *session) askAll() {
	for _, q := range s.questions {
		switch {
		case q.withdraw != nil || q.inThread:
		case q.Kind == event.ApprovalQuestion:
			s.openDialog(q, s.askPermission)
		case s.hasForms && fitsDialog(q.Question):
			s.openDialog(q, s.elicit)
		default:
			q.inThread = true
		}
	}
	s.askInThread()
}

func (s *session) forget(id string) {
	s.questions = slices.DeleteFunc(s.questions, func(q *question) bool {
		if q.ID == id && q.withdraw != nil {
			q.withdraw()
		}
		return q.ID == id
	})
	s.askInThread()
}

// errPutAside says that a dialog was closed with no answer, as an editor does
// when it cancels or quits.
var errPutAside = errors.New("the dialog was closed")

func (s *session) openDialog(q *question, ask func(context.Context, event.Question) error) {
	open, withdraw := context.WithCancel(s.ctx)
	q.withdraw = withdraw
	go func() {
		defer withdraw()
		<-s.opened
		err := ask(open, q.Question)
		s.mu.Lock()
		defer s.mu.Unlock()
		if err == nil || open.Err() != nil || isClosed(err) {
			return
		}
		q.withdraw, q.inThread = nil, q.Kind != event.ApprovalQuestion
		if !errors.Is(err, errPutAside) {
			s.thread.note("No answer was taken: %v", err)
		}
		if !q.inThread && !slices.ContainsFunc(s.prompts, func(p *prompt) bool { return p.cancelled }) {
			s.thread.note("The call still waits for approval. Send a message to be asked again, or use `%s`.", s.agent.Hint("answer", string(s.id)))
		}
		s.askInThread()
	}()
}

func isClosed(err error) bool {
	return errors.Is(err, event.ErrAlreadyAnswered) || errors.Is(err, event.ErrQuestionClosed)
}

func (s *session) askPermission(ctx context.Context, q event.Question) error {
	options := []sdk.PermissionOption{
		{OptionId: allowOption, Name: "Allow", Kind: sdk.PermissionOptionKindAllowOnce},
		{OptionId: rejectOption, Name: "Reject", Kind: sdk.PermissionOptionKindRejectOnce},
	}
	if q.OffersAlways {
		options = slices.Insert(options, 1, sdk.PermissionOption{
			OptionId: alwaysOption, Name: "Always allow this input, trusting whatever it comes to run", Kind: sdk.PermissionOptionKindAllowAlways,
		})
	}
	response, err := sdk.SendRequest[sdk.RequestPermissionResponse](s.agent.editor, ctx, sdk.ClientMethodSessionRequestPermission, sdk.RequestPermissionRequest{
		SessionId: s.id,
		ToolCall: sdk.ToolCallUpdate{
			ToolCallId: s.thread.callOf(q),
			Title:      sdk.PatchSet(title(q.Tool, view.Gist(q.Input))),
			RawInput:   sdk.PatchSet(q.Input),
			// The title may be cut, and a person must see all that they approve.
			Content: sdk.PatchSet(toolText(fenced(render.Question(q, string(s.id))))),
		},
		Options: options,
	})
	switch chosen := response.Outcome.Selected; {
	case err != nil:
		return err
	case chosen == nil:
		return errPutAside
	case chosen.OptionId == allowOption, chosen.OptionId == alwaysOption:
		return s.approve(q.ID, chosen.OptionId == alwaysOption)
	default:
		return s.resolve(q.ID, &event.Answer{Approve: new(false)})
	}
}

func (s *session) approve(id string, always bool) error {
	return s.use(func(ctx context.Context, remote *client.Session) error {
		info, err := remote.Info(ctx)
		if err != nil {
			return err
		}
		answer := event.Answer{Approve: new(true), Always: always}
		if i := slices.IndexFunc(info.Questions, func(q event.Question) bool { return q.ID == id }); i >= 0 {
			s.locked(func() { answer.Seen = s.seenOf(info.Questions[i].Steers) })
		}
		return remote.Answer(ctx, id, answer)
	})
}

// seenOf returns the seq that covers the waiting steers if the editor sent them all,
// as they now stand. Otherwise it returns 0, and the call is skipped.
func (s *session) seenOf(steers []event.WaitingSteer) (seen int64) {
	for _, steer := range steers {
		if steer.Session != string(s.id) || steer.Seq > s.sent[steer.ID] {
			return 0
		}
		seen = max(seen, steer.Seq)
	}
	return seen
}

// fitsDialog says whether a form has only the plain fields that editors draw.
func fitsDialog(q event.Question) bool {
	return !slices.ContainsFunc(render.Fields(q.Schema), func(f render.Field) bool {
		return !slices.Contains([]string{"string", "number", "integer", "boolean"}, f.Type)
	})
}

func (s *session) elicit(ctx context.Context, q event.Question) error {
	// The SDK's own type would lose the order of the fields.
	schema := q.Schema
	if q.Kind == event.TextQuestion {
		schema = json.RawMessage(textForm)
	}
	response, err := sdk.SendRequest[struct {
		Action  string
		Content map[string]json.RawMessage
	}](s.agent.editor, ctx, sdk.ClientMethodElicitationCreate, map[string]any{
		"sessionId": s.id, "mode": "form", "message": q.Text, "requestedSchema": schema,
	})
	var answer event.Answer
	switch {
	case err != nil:
		return err
	case response.Action == "decline":
		return s.resolve(q.ID, nil)
	case response.Action != "accept":
		return errPutAside
	case q.Kind == event.TextQuestion:
		_ = json.Unmarshal(response.Content["answer"], &answer.Text) // the server refuses a blank
	case response.Content == nil:
		answer.Values = json.RawMessage("{}")
	default:
		if answer.Values, err = json.Marshal(response.Content); err != nil {
			return err
		}
	}
	return s.resolve(q.ID, &answer)
}

// resolve answers a question, or dismisses it if answer is nil.
func (s *session) resolve(id string, answer *event.Answer) error {
	return s.use(func(ctx context.Context, remote *client.Session) error {
		if answer == nil {
			return remote.Dismiss(ctx, id, "")
		}
		return remote.Answer(ctx, id, *answer)
	})
}
