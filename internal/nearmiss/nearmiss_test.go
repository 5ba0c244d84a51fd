package nearmiss_test

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/steerway/steerway/internal/nearmiss"
)

const (
	closed = `{"type":"object","additionalProperties":false,"$defs":{"Edit":{"type":"object","required":["old_text"],"properties":{"old_text":{"type":"string"}}}},
"properties":{"file_path":{"type":"string"},"n":{"type":"integer"},"x":{"type":"number"},"on":{"type":"boolean"},
"tags":{"type":["null","array"],"items":{"type":"string"}},"ids":{"type":"array","items":{"type":"integer"}},
"state":{"enum":["in_progress","date","mb","MB","12"]},"either":{"type":["string","integer"]},"any":{},
"maybe":{"anyOf":[{"type":"integer"},{"type":"null"}]},"one_or_many":{"anyOf":[{"type":"integer"},{"type":"array","items":{"type":"string"}}]},
"edit":{"$ref":"#/$defs/Edit"},"edits":{"type":"array","items":{"allOf":[{"$ref":"#/$defs/Edit"}]}},
"counts":{"type":"object","additionalProperties":{"type":"integer"}},"userId":{"type":"string"},"user_id":{"type":"string"}}}`
	open    = `{"type":"object","required":["path"],"properties":{"path":{"type":"string"},"n":{"type":"integer"},"dry_run":{"type":"boolean"}}}`
	wrapper = `{"type":"object","additionalProperties":false,"properties":{"arguments":{"type":"object"}}}`
	cyclic  = `{"properties":{"a":{"$ref":"#/properties/a"},"b":{"type":"array","items":{"$ref":"#/properties/b"}}}}`
)

var repairs = []struct{ schema, input, want string }{
	{closed, `{"n":"1850000000000000123","x":" 1.50 ","on":"True"}`, `{"n":1850000000000000123,"x":1.50,"on":true}`},
	{closed, `{"maybe":"3","counts":{"A_b":"2"}}`, `{"maybe":3,"counts":{"A_b":2}}`},
	{closed, `{"tags":"[\"a\"]","edit":"{\"oldText\":\"<\\u00e9> \"}"}`, `{"tags":["a"],"edit":{"old_text":"<\u00e9> "}}`},
	{closed, `{"tags":"a, b","ids":"7","edits":{"OldText":"1"}}`, `{"tags":["a, b"],"ids":[7],"edits":[{"old_text":"1"}]}`},
	{closed, `{"tags":"7","ids":[1,"2"]}`, `{"tags":["7"],"ids":[1,2]}`},
	{closed, `{"filePath":"A","state":"InProgress"}`, `{"file_path":"A","state":"in_progress"}`},
	{closed, `{"n":null,"maybe":null,"ids":null}`, `{"maybe":null}`},
	{closed, `"{\"n\":1}"`, `{"n":1}`},
	{closed, "```JSON\r\n{\"file_path\":\"```\"}\r\n```\n", "{\"file_path\":\"```\"}"},
	{closed, `{"arguments":{"N":"1"}}`, `{"n":1}`},
	{open, `{"arguments":"{\"path\":\"a\"}"}`, `{"path":"a"}`},
	{open, `{"Path":"a","other":"1"}`, `{"path":"a","other":"1"}`},
	{open, `{"path":"a","n":"1","dryRun":true}`, `{"path":"a","n":1,"dry_run":true}`},
}

var untouched = map[string][]string{
	closed: {
		` { "n" : 1, "file_path": "{\"a\":1}", "tags": [ "true" ], "state": "d\u0061te" } `, ``, `null`, `[{"n":1}]`,
		`{"either":"1","any":"[1]","one_or_many":"1"}`, `{"file_path":7}`, `{"n":"1.5"}`, `{"n":"007"}`, `{"n":"1,000"}`, `{"on":"yes"}`, `{"on":1}`,
		`{"state":"Mb"}`, `{"state":"-date"}`, `{"state":"1-2"}`, `{"UserID":"a"}`, `{"filePath":"a","file_path":"b"}`, `{"filePath":"a","FilePath":"b"}`,
		`{"n":"1","n":"2"}`, `{"tags":"[\"a\","}`, `{"tags":""}`, `{"tags":"null"}`, `{"ids":"a"}`, `{"edit":"{\"old_text\":"}`, `{"maybe":"null"}`,
		`{"n":"1"`, `"{\"n\":1"`, "```json\n{\"n\":1}", `{"n":1}{"n":2}`, `{"arguments":{"n":1},"n":2}`, `{"arguments":"{"}`,
	},
	open:                                {`{"path":"a","dryRun":true}`, `{"path":null}`},
	wrapper:                             {`{"arguments":{"n":1}}`},
	cyclic:                              {`{"a":"1","b":"x"}`},
	`{"type":"object","properties":{}}`: {`{"arguments":{"n":1}}`},
}

func TestANearMissIsRepaired(t *testing.T) {
	for _, c := range repairs {
		if got := nearmiss.Repairer([]byte(c.schema))([]byte(c.input)); string(got) != c.want {
			t.Errorf("%s became %s, want %s", c.input, got, c.want)
		}
	}
}

func TestWhatFitsOrIsAmbiguousOrBrokenIsKept(t *testing.T) {
	for schema, inputs := range untouched {
		for _, input := range inputs {
			if got := nearmiss.Repairer([]byte(schema))([]byte(input)); string(got) != input {
				t.Errorf("%s became %s", input, got)
			}
		}
	}
}

func TestNames(t *testing.T) {
	names := []string{"read_file", "look", "Look"}
	for given, want := range map[string]string{
		"ReadFile": "read_file", "functions.read_file": "read_file", "Functions.READ_FILE": "read_file", "functions.Look": "Look",
		"look": "look", "LOOK": "LOOK", "functions.read": "functions.read", "": "",
	} {
		if got := nearmiss.Name(given, names); got != want {
			t.Errorf("%q became %q, want %q", given, got, want)
		}
	}
}

func FuzzOnlyInputThatDoesNotFitChanges(f *testing.F) {
	for _, c := range repairs {
		f.Add(c.schema == open, []byte(c.input))
		f.Add(c.schema == open, []byte(c.want))
	}
	texts, validators := map[bool]string{false: closed, true: open}, map[bool]*jsonschema.Resolved{}
	for isOpen, text := range texts {
		var schema jsonschema.Schema
		err := json.Unmarshal([]byte(text), &schema)
		if err == nil {
			validators[isOpen], err = schema.Resolve(nil)
		}
		if err != nil {
			f.Fatal(err)
		}
	}
	f.Fuzz(func(t *testing.T, isOpen bool, input []byte) {
		got := nearmiss.Repairer([]byte(texts[isOpen]))(input)
		var value any
		fits := json.Unmarshal(input, &value) == nil && validators[isOpen].Validate(value) == nil
		if !bytes.Equal(got, input) && (fits || !json.Valid(got)) {
			t.Errorf("%s became %s", input, got)
		}
	})
}
