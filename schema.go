package steerway

import (
	"cmp"
	"encoding"
	"encoding/json"
	"fmt"
	"maps"
	"math/big"
	"reflect"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/nearmiss"
)

func schemaFor[In any]() (*jsonschema.Resolved, json.RawMessage, error) {
	own := ownForms{}
	if err := own.findWithin(reflect.TypeFor[In]()); err != nil {
		return nil, nil, err
	}
	maps.DeleteFunc(own, func(_ reflect.Type, form *jsonschema.Schema) bool { return form == nil })
	schema, err := jsonschema.For[In](&jsonschema.ForOptions{TypeSchemas: own})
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

// ownForms has the schema of each type that decodes itself, and nil for any other
// that was met. Inference sees only a type's layout, and for a UUID would ask for
// sixteen numbers that no decoder takes.
type ownForms map[reflect.Type]*jsonschema.Schema

func (own ownForms) find(t reflect.Type) error {
	if _, met := own[t]; met {
		return nil
	}
	fromJSON := reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]())
	fromText := reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
	switch {
	case t == reflect.TypeFor[big.Int]():
		own[t] = &jsonschema.Schema{Type: "integer"}
	case fromText && (!fromJSON || !hasFields(t)):
		own[t] = &jsonschema.Schema{Type: "string"}
	case t == reflect.TypeFor[json.RawMessage]() || fromJSON && t.Kind() == reflect.Struct && !hasFields(t):
		own[t] = &jsonschema.Schema{Types: []string{"string", "number", "boolean", "object", "array"}, Items: &jsonschema.Schema{}}
	default:
		own[t] = nil
		return own.findWithin(t)
	}
	return nil
}

func hasFields(t reflect.Type) bool {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return t.Kind() == reflect.Struct && slices.ContainsFunc(reflect.VisibleFields(t), reflect.StructField.IsExported)
}

func (own ownForms) findWithin(t reflect.Type) error {
	if slices.Contains([]reflect.Kind{reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map}, t.Kind()) {
		return own.find(t.Elem())
	}
	if t.Kind() != reflect.Struct {
		return nil
	}
	for _, field := range reflect.VisibleFields(t) {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch {
		case field.Anonymous && name != "" && (name != "-" || hasFields(field.Type)):
			return fmt.Errorf("the embedded %s of %s has a json tag; make it an ordinary field", field.Name, t)
		case field.Anonymous || !field.IsExported() || name == "-":
			continue
		case slices.Contains(strings.Split(options, ","), "string"):
			return fmt.Errorf(`the field %s of %s has the json option "string"; remove it`, field.Name, t)
		}
		if err := own.find(field.Type); err != nil {
			return err
		}
	}
	return nil
}

func decodeInput[In any](schema *jsonschema.Resolved, input json.RawMessage) (in In, err error) {
	var value any
	if err := json.Unmarshal(input, &value); err != nil {
		return in, err
	}
	dropOptionalNulls(schema.Schema(), value)
	if err := schema.Validate(value); err != nil {
		return in, err
	}
	err = json.Unmarshal(input, &in)
	return in, err
}

// dropOptionalNulls is for models, which often write null for a field that they leave out.
func dropOptionalNulls(schema *jsonschema.Schema, value any) {
	if schema == nil {
		return
	}
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			dropOptionalNulls(schema.Items, item)
		}
	case map[string]any:
		for name, field := range value {
			if field == nil && !slices.Contains(schema.Required, name) {
				delete(value, name)
			}
			dropOptionalNulls(cmp.Or(schema.Properties[name], schema.AdditionalProperties), field)
		}
	}
}

// repairNearMisses returns a copy of calls in which each name and input that has only
// one possible meaning is written as its tool expects.
func (set *toolset) repairNearMisses(calls []event.Call) []event.Call {
	calls = slices.Clone(calls)
	for i, call := range calls {
		// A loop that gives an effect or an approval is describing a tool of its own.
		if _, known := set.byName[call.Tool]; !known && call.Effect == "" && !call.Approval {
			calls[i].Tool = nearmiss.Name(call.Tool, slices.Collect(maps.Keys(set.byName)))
		}
		if repair := set.repairers[calls[i].Tool]; repair != nil {
			calls[i].Input = repair(call.Input)
		}
	}
	return calls
}
