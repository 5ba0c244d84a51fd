package render

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
)

// Field is one property of a form.
type Field struct {
	Name     string
	Required bool
	// Type is empty unless the schema names exactly one, apart from null.
	Type    string
	Choices []json.RawMessage
	// Default is as a person would type it, and is empty if there is none.
	Default string
	about   string
}

// property is the part of a field's schema that says what to type.
type property struct {
	Title, Description string
	// Type is a name, or a list of names.
	Type           json.RawMessage
	Enum           []json.RawMessage
	Const, Default json.RawMessage
	AnyOf, OneOf   []property
}

// values returns a property's type and its choices. Schemas spell "optional" as a choice between
// a type and null, and a person leaves such a field empty.
func (p property) values() (kind string, choices []json.RawMessage) {
	others := slices.DeleteFunc(slices.Concat(p.AnyOf, p.OneOf), func(other property) bool { return string(other.Type) == `"null"` })
	if len(others) == 1 && p.Type == nil {
		return others[0].values()
	}
	// A choice whose values have titles is a list of constants.
	if p.Enum == nil && !slices.ContainsFunc(others, func(other property) bool { return other.Const == nil }) {
		for _, other := range others {
			p.Enum = append(p.Enum, other.Const)
		}
	}
	var kinds []string
	if json.Unmarshal(p.Type, &kind) != nil && json.Unmarshal(p.Type, &kinds) == nil {
		if kinds = slices.DeleteFunc(kinds, func(name string) bool { return name == "null" }); len(kinds) == 1 {
			kind = kinds[0]
		}
	}
	return kind, slices.DeleteFunc(p.Enum, func(choice json.RawMessage) bool { return string(choice) == "null" })
}

// Fields returns the properties of a form's schema, in the order written.
func Fields(schema json.RawMessage) (fields []Field) {
	var form struct {
		Properties json.RawMessage
		Required   []string
	}
	// The server has checked the schema; a part of another shape is only not shown.
	_ = json.Unmarshal(schema, &form)
	properties := json.NewDecoder(bytes.NewReader(form.Properties))
	if _, err := properties.Token(); err != nil {
		return nil
	}
	for properties.More() {
		key, err := properties.Token()
		name, isName := key.(string)
		if err != nil || !isName {
			break
		}
		var p property
		_ = properties.Decode(&p)
		kind, choices := p.values()
		fields = append(fields, Field{
			Name: name, Required: slices.Contains(form.Required, name), Type: kind, Choices: choices,
			Default: asTyped(p.Default, kind == "boolean" && len(choices) == 0), about: strings.Trim(p.Title+". "+p.Description, ". "),
		})
	}
	return fields
}

// asTyped returns a string's own text, nothing for null, and any other value as JSON, or as yes or no.
func asTyped(value json.RawMessage, asYesOrNo bool) (word string) {
	if yes, clear := YesOrNo(string(value)); clear && asYesOrNo {
		return map[bool]string{true: "yes", false: "no"}[yes]
	}
	if json.Unmarshal(value, &word) != nil {
		return string(value)
	}
	return word
}

// TypedChoices returns the values that a person can choose among, as they are typed.
func (f Field) TypedChoices() (choices []string) {
	for _, choice := range f.Choices {
		choices = append(choices, asTyped(choice, false))
	}
	if choices == nil && f.Type == "boolean" {
		return []string{"yes", "no"}
	}
	return choices
}

// FormValues returns a form's answer from what was typed for each field, none of which has a
// [Field.Problem]. An empty field is left out.
func FormValues(fields []Field, typed []string) (json.RawMessage, error) {
	values := map[string]any{}
	for i, field := range fields {
		switch value := strings.TrimSpace(typed[i]); {
		case value == "":
		case field.Type == "string" && len(field.Choices) == 0:
			values[field.Name] = typed[i]
		default:
			values[field.Name] = field.Value(value)
		}
	}
	return json.Marshal(values)
}

// String describes the field on one line.
func (f Field) String() string {
	kind := cmp.Or(f.Type, "JSON")
	if len(f.Choices) > 0 {
		kind = "one of " + string(bytes.Join(rawBytes(f.Choices), []byte(", ")))
	}
	if f.Required {
		kind += "; required"
	}
	return Text(strings.Join(strings.Fields(fmt.Sprintf("%s (%s) %s", f.Name, kind, f.about)), " "))
}

func rawBytes(values []json.RawMessage) (all [][]byte) {
	for _, value := range values {
		all = append(all, value)
	}
	return all
}

// YesOrNo reads a typed answer, and says whether it was either.
func YesOrNo(typed string) (yes, clear bool) {
	switch strings.ToLower(strings.TrimSpace(typed)) {
	case "y", "yes", "true":
		return true, true
	case "n", "no", "false":
		return false, true
	}
	return false, false
}

// Problem says that a required field is empty, or why typed text is not of the field's type or
// among its choices. Otherwise it is empty. The server checks the rest of the schema.
func (f Field) Problem(typed string) string {
	if typed = strings.TrimSpace(typed); typed == "" && f.Required {
		return Text("Fill in " + f.Name + ": it is required.")
	} else if typed == "" {
		return ""
	}
	encoded, _ := json.Marshal(f.Value(typed)) // a value is a string, a boolean or valid JSON
	value := decoded(encoded)
	if len(f.Choices) > 0 {
		if slices.ContainsFunc(f.Choices, func(choice json.RawMessage) bool { return reflect.DeepEqual(decoded(choice), value) }) {
			return ""
		}
		return Text(f.Name + " must be one of its choices.")
	}
	var wanted string
	switch number, isNumber := value.(float64); {
	case f.Type == "integer" && (!isNumber || number != math.Trunc(number)):
		wanted = "an integer, such as 3"
	case f.Type == "number" && !isNumber:
		wanted = "a number, such as 2.5"
	case f.Type == "boolean" && value != true && value != false:
		wanted = "yes or no"
	case f.Type == "array" && encoded[0] != '[':
		wanted = `a list in JSON, such as ["a", "b"]`
	case f.Type == "object" && encoded[0] != '{':
		wanted = `an object in JSON, such as {"a": 1}`
	default:
		return ""
	}
	return Text(f.Name + " must be " + wanted + ".")
}

func decoded(valid json.RawMessage) (value any) {
	_ = json.Unmarshal(valid, &value) // only a number that is out of range fails, and is then nil
	return value
}

// Value gives typed text the field's type. The server refuses a misfit.
func (f Field) Value(typed string) any {
	for _, choice := range f.Choices {
		var word string
		if json.Unmarshal(choice, &word) == nil && word == typed {
			return word
		}
	}
	for _, choice := range f.Choices {
		var word string
		if json.Unmarshal(choice, &word) == nil && strings.EqualFold(word, typed) {
			return word
		}
	}
	if yes, clear := YesOrNo(typed); clear && f.Type == "boolean" {
		return yes
	}
	if f.Type != "string" && json.Valid([]byte(typed)) {
		return json.RawMessage(typed)
	}
	return typed
}
