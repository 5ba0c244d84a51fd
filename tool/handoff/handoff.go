// Package handoff has the tools that hand a call to a person or to a subagent,
// and those that steer or stop what was handed over.
// None of them changes anything itself, so the gate lets them through, they run
// side by side, and they carry on after a crash.
package handoff

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
)

// AskHuman returns the tool ask_human, which parks the turn on a question.
func AskHuman() steerway.Tool {
	type input struct {
		Question string `json:"question" jsonschema:"one question, complete in itself"`
	}
	return showingAnswers(steerway.NewTool("ask_human",
		"Ask the user a question and wait for the answer. Use it when only they can know or decide.", event.Read,
		func(_ context.Context, call *steerway.Call, in input) (string, error) { return call.Ask(in.Question) }))
}

// RequestUserInput returns the tool request_user_input, which parks the turn on
// a form.
func RequestUserInput() steerway.Tool {
	type input struct {
		Title  string         `json:"title" jsonschema:"what the form is for"`
		Schema map[string]any `json:"schema" jsonschema:"a JSON Schema of the type object, with one property for each field and no $ref"`
	}
	return showingAnswers(steerway.NewTool("request_user_input",
		"Show the user a form and wait for its values. Use it to ask for several things at once, or for a choice.", event.Read,
		func(_ context.Context, call *steerway.Call, in input) (string, error) {
			// Read again as it was written, since a map loses the order of the fields.
			var written struct{ Schema json.RawMessage }
			if err := json.Unmarshal(call.Input, &written); err != nil {
				return "", err
			}
			values, err := call.AskForm(in.Title, written.Schema)
			return string(values), err
		}))
}

func showingAnswers(tool steerway.Tool) steerway.Tool {
	tool.ShowsAnswers = true
	return tool
}

// Delegate returns the tool delegate, which gives a task to a subagent. That is
// of the caller's own agent, or of one of those named here, and of no other.
func Delegate(agents ...string) steerway.Tool {
	type input struct {
		Task  string `json:"task" jsonschema:"all that the subagent needs to know: it sees nothing of this conversation"`
		Agent string `json:"agent,omitempty" jsonschema:"the agent to use; leave it out for one like you"`
	}
	description := "Give a task to a subagent and wait for its answer. Delegations in one reply run side by side."
	choice := "leave agent out"
	if len(agents) > 0 {
		choice += ", or use one of: " + strings.Join(agents, ", ")
		description += " Either " + choice + "."
	}
	return steerway.NewTool("delegate", description, event.Read,
		func(_ context.Context, call *steerway.Call, in input) (string, error) {
			if in.Agent != "" && !slices.Contains(agents, in.Agent) {
				return "", fmt.Errorf("there is no agent %q to delegate to; %s", in.Agent, choice)
			}
			return "", call.Delegate(in.Task, in.Agent)
		})
}

// CancelCall returns the tool cancel_call, with which a model stops work of its own
// that goes on in the background.
func CancelCall() steerway.Tool {
	type input struct {
		ID string `json:"id" jsonschema:"the id that the call's result gave when it said that it is still running"`
	}
	return steerway.NewTool("cancel_call",
		"Stop a call or a subagent of yours that is still running in the background. What it has already done is not undone.", event.Read,
		func(_ context.Context, call *steerway.Call, in input) (string, error) {
			if err := call.CancelCall(strings.TrimSpace(in.ID)); err != nil {
				return "", err
			}
			return "It is being stopped. You will be told how far it got.", nil
		})
}

// SteerSubagent returns the tool steer_subagent, with which a model corrects one of
// its own subagents.
func SteerSubagent() steerway.Tool {
	type input struct {
		ID   string `json:"id" jsonschema:"the id that the delegation's result gave when it said that it is still running"`
		Text string `json:"text" jsonschema:"what the subagent should know or do differently"`
	}
	return steerway.NewTool("steer_subagent",
		"Correct a subagent of yours that is still working. It reads this before it changes anything more. It already gets the user's own steers, so do not pass those on.", event.Read,
		func(_ context.Context, call *steerway.Call, in input) (string, error) {
			if err := call.SteerSubagent(strings.TrimSpace(in.ID), in.Text); err != nil {
				return "", err
			}
			return "The subagent will read that at its next step.", nil
		})
}
