package machine

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

var schemaTypes = []string{"string", "number", "integer", "boolean", "array", "object", "null"}

func formSchema(data json.RawMessage) (*jsonschema.Resolved, error) {
	var schema jsonschema.Schema
	if !bytes.HasPrefix(data, []byte("{")) {
		return nil, errors.New("it must be a JSON object")
	}
	if err := json.Unmarshal(data, &schema); err != nil {
		return nil, err
	}
	if schema.Type != "object" && (schema.Type != "" || len(schema.Properties) == 0) {
		return nil, errors.New(`its type must be "object"`)
	}
	if hasReference(valueOf(data)) {
		return nil, errors.New("it must not use $ref or $dynamicRef; write each field in place")
	}
	if err := checkTypes(&schema); err != nil {
		return nil, err
	}
	schema.Schema = "" // forms use only what all drafts share, and the validator knows but two
	return schema.Resolve(nil)
}

// hasReference finds what could make a model's schema refer to itself, which
// would overflow the validator's stack.
func hasReference(value any) bool {
	switch value := value.(type) {
	case []any:
		return slices.ContainsFunc(value, hasReference)
	case map[string]any:
		for key, item := range value {
			if strings.EqualFold(key, "$ref") || strings.EqualFold(key, "$dynamicRef") || hasReference(item) {
				return true
			}
		}
	}
	return false
}

// checkTypes refuses a type that no value has, such as "text", which would leave
// a form open that nobody can answer.
func checkTypes(schema *jsonschema.Schema) error {
	if schema == nil {
		return nil
	}
	for _, name := range append([]string{schema.Type}, schema.Types...) {
		if name != "" && !slices.Contains(schemaTypes, name) {
			return fmt.Errorf("%.40q is not a type: use one of %s", name, strings.Join(schemaTypes, ", "))
		}
	}
	for _, inner := range slices.Concat(
		slices.Collect(maps.Values(schema.Properties)), schema.PrefixItems, schema.AllOf, schema.AnyOf, schema.OneOf,
		[]*jsonschema.Schema{schema.Items, schema.AdditionalProperties},
	) {
		if err := checkTypes(inner); err != nil {
			return err
		}
	}
	return nil
}
