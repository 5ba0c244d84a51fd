package sendable

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
)

func TestAPlainSchemaKeepsItsBytes(t *testing.T) {
	const plain = `{"type":"object", "properties":{"z":{"anyOf":[{"type":"null"}],"default":{"type":"array"}},"a":{}}}`
	if got, err := fitSchema(json.RawMessage(plain)); err != nil || string(got) != plain {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestAlternativesAtTheTopAreMerged(t *testing.T) {
	fitted, err := fitSchema(json.RawMessage(`{"$defs":{"a/b":{"properties":{"kind":{"const":"id"},"id":{"type":"integer","maximum":9007199254740993}},"required":["kind","id"]}},
		"oneOf":[{"$ref":"#/$defs/a~1b"},{"type":"null"},
		{"properties":{"kind":{"const":"name"},"name":{"type":"string"},"alias":{"$ref":"#/oneOf/2/properties/name"}},"required":["kind","name"]}]}`))
	if err != nil {
		t.Fatal(err)
	}
	var schema jsonschema.Schema
	if err := json.Unmarshal(fitted, &schema); err != nil {
		t.Fatal(err)
	}
	if schema.OneOf != nil || !strings.Contains(schema.Description, `"required":["kind","name"]`) || !strings.Contains(string(fitted), "9007199254740993") {
		t.Errorf("got %s", fitted)
	}
	resolved, err := schema.Resolve(nil)
	if err != nil {
		t.Fatal(err)
	}
	for input, valid := range map[string]bool{
		`{"kind":"id","id":1}`: true, `{"kind":"name","name":"n","alias":"a"}`: true,
		`{"id":1}`: false, `{"kind":"other"}`: false, `{"kind":"id","id":"1"}`: false, `{"kind":"name","alias":1}`: false,
	} {
		var value any
		_ = json.Unmarshal([]byte(input), &value)
		if err := resolved.Validate(value); (err == nil) != valid {
			t.Errorf("%s: %v", input, err)
		}
	}
}
