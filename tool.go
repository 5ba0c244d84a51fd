package steerway

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"time"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/plainjson"
)

// Tool is something that a model can call. [NewTool] makes one from a typed
// function.
type Tool struct {
	// Name has 1 to 64 letters, digits, "_" and "-".
	Name        string
	Description string
	// Schema is the JSON Schema of the input, an object. Nil takes any object. Only a tool from
	// [NewTool] has its input checked against it; any other Run must check its own.
	Schema json.RawMessage
	// Effect is event.Irreversible if empty.
	Effect event.Effect
	// Approval says whether a person must approve a call before it starts. Nil
	// means never. See [Always] and [When].
	Approval func(Proposal) bool
	// OffersAlways lets the person who approves a call also approve later calls with
	// the same input. Set it only if the same input means the same risk.
	OffersAlways bool
	// ShowsAnswers says that the answers to the tool's questions are meant for the model,
	// which then gets them even if a stop or a steer keeps the call from going on.
	ShowsAnswers bool
	// QuestionTimeout, unless zero, replaces [Agent.QuestionTimeout] for the tool's
	// approvals and questions.
	QuestionTimeout time.Duration
	// Detachable lets an urgent steer move the turn on while a call still runs.
	// Its result then reaches the model later. A detached call cannot ask or
	// delegate, and after a crash it is unknown whatever its effect.
	Detachable bool
	// Restore, unless nil, says that the tool changes nothing but the files that it gives to
	// [Call.SaveFile], and puts one of them back for a rewind. It must be safe to repeat. After
	// an error the file counts as left alone.
	Restore func(ctx context.Context, file FileRestore) error
	// Run does the work, and returns what the model reads. An error or a panic
	// is a failed result. ctx ends when the call is stopped; an error after
	// that makes it interrupted, and the output returned with the error, or
	// else what was written to [Call.Output], is kept.
	Run func(ctx context.Context, call *Call) (string, error)
}

// Proposal is a call that a model has asked for, and that has not started.
type Proposal struct {
	// Input is what the call will get: the model's, with its near misses repaired.
	// It may not fit the tool's schema.
	Input json.RawMessage
	// Session, Metadata, Workspace and Tenant are those that the [Call] will have.
	Session   string
	Metadata  map[string]string
	Workspace string
	Tenant    string

	why *string
}

// Explain tells the person who is asked why the call needs their approval.
func (p Proposal) Explain(why string) {
	if p.why != nil {
		*p.why = why
	}
}

// Always is a [Tool.Approval] that asks for every call.
func Always(Proposal) bool { return true }

// When makes a [Tool.Approval] that decides from the typed input. It asks for
// any input that it cannot decode.
func When[In any](needsApproval func(In) bool) func(Proposal) bool {
	return func(p Proposal) bool {
		var in In
		return json.Unmarshal(p.Input, &in) != nil || needsApproval(in)
	}
}

// NewTool makes a tool whose schema comes from the struct In: a field is
// required unless its json tag says omitempty or omitzero, and its jsonschema
// tag describes it; null leaves an optional one out. A type with UnmarshalText is
// a string. Input that does not fit is a failed result, and run is not called. A
// result of a string type goes to the model as it is, any other as JSON.
//
// NewTool panics if In has no JSON Schema, as for a channel, the json option
// "string", or an embedded struct with a json tag.
func NewTool[In, Out any](name, description string, effect event.Effect, run func(context.Context, *Call, In) (Out, error)) Tool {
	schema, encoded, err := schemaFor[In]()
	if err != nil {
		panic(fmt.Sprintf("steerway.NewTool(%q): %v", name, err))
	}
	return Tool{
		Name: name, Description: description, Schema: encoded, Effect: effect,
		Run: func(ctx context.Context, call *Call) (string, error) {
			in, err := decodeInput[In](schema, call.Input)
			if err != nil {
				return "", fmt.Errorf("the input does not fit the schema of %s: %w", name, err)
			}
			out, err := run(ctx, call, in)
			if value := reflect.ValueOf(out); value.Kind() == reflect.String {
				return value.String(), err
			} else if err != nil {
				return "", err
			}
			text, err := plainjson.Text(out)
			if err != nil { // a model that reads of a failure would repeat the call
				text = "The call completed, but its result cannot be written as JSON: " + err.Error()
			}
			return text, nil
		},
	}
}
