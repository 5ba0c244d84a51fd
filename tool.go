package steerway

import (
	"context"
	"encoding/json"
	"fmt"
	"io"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/steerway/steerway/event"
)

// Tool is something that a model can call. [NewTool] makes one from a typed
// function.
type Tool struct {
	// Name has 1 to 64 letters, digits, "_" and "-".
	Name        string
	Description string
	// Schema is the JSON Schema of the input, an object. Nil takes any object.
	Schema json.RawMessage
	// Effect is event.Irreversible if empty.
	Effect event.Effect
	// Run does the work, and returns what the model reads. An error or a panic
	// is a failed result. ctx ends when the call is stopped; an error after
	// that makes it interrupted, and the output returned with the error, or
	// else what was written to [Call.Output], is kept.
	Run func(ctx context.Context, call *Call) (string, error)
}

// Call is one run of a tool.
type Call struct {
	ID    string
	Input json.RawMessage
	// Key is unique to the call, and the same if it runs again after a crash.
	// Give it to a service that takes an idempotency key.
	Key string
	// Session, Metadata and Workspace are those of the calling session.
	Session   string
	Metadata  map[string]string
	Workspace string
	// Output shows what is written to it to those who watch the session.
	Output io.Writer
}

// NewTool makes a tool whose schema comes from the struct In: a field is
// required unless its json tag says omitempty or omitzero, and its jsonschema
// tag describes it. Input that does not fit is a failed result, and run is not
// called. A string result goes to the model as it is, any other as JSON.
//
// NewTool panics if In has no JSON Schema.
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
			if text, isText := any(out).(string); isText || err != nil {
				return text, err
			}
			data, err := json.Marshal(out)
			return string(data), err
		},
	}
}

func schemaFor[In any]() (*jsonschema.Resolved, json.RawMessage, error) {
	schema, err := jsonschema.For[In](nil)
	if err != nil {
		return nil, nil, err
	}
	if schema.Type != "object" {
		return nil, nil, fmt.Errorf("the input must be a struct or a map, not %T", *new(In))
	}
	// Some providers refuse an object that lists no properties.
	if schema.Properties == nil {
		schema.Properties = map[string]*jsonschema.Schema{}
	}
	encoded, err := json.Marshal(schema)
	if err != nil {
		return nil, nil, err
	}
	resolved, err := schema.Resolve(nil)
	return resolved, encoded, err
}

func decodeInput[In any](schema *jsonschema.Resolved, input json.RawMessage) (in In, err error) {
	var value any
	if err := json.Unmarshal(input, &value); err != nil {
		return in, err
	}
	if err := schema.Validate(value); err != nil {
		return in, err
	}
	err = json.Unmarshal(input, &in)
	return in, err
}
