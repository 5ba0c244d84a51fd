package sendable

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strings"
)

// maxMerges bounds the subschemas that are merged into the top of one schema,
// since references may form a cycle.
const maxMerges = 1000

type object = map[string]any

// notAtTop lists the keywords that Anthropic or OpenAI refuses at the top of a schema.
var notAtTop = []string{"$ref", "allOf", "anyOf", "oneOf", "enum", "const", "not"}

// fitSchema returns a schema of the form that every host takes: an object with
// properties at the top, and items for every array. It accepts at least what the
// given one does. A schema that already has that form is returned byte for byte.
func fitSchema(given json.RawMessage) (json.RawMessage, error) {
	if len(given) == 0 {
		given = json.RawMessage("{}")
	}
	var root object
	decoder := json.NewDecoder(bytes.NewReader(given))
	decoder.UseNumber()
	if !json.Valid(given) || decoder.Decode(&root) != nil || root == nil {
		return nil, errors.New("its schema is not a JSON object")
	}
	if !allowsType(root, "object") {
		return nil, errors.New("its schema does not describe an object")
	}
	_, hasProperties := root["properties"].(object)
	plain := !slices.ContainsFunc(notAtTop, func(keyword string) bool { return root[keyword] != nil })
	if changed := addItems(root); !changed && plain && hasProperties && root["type"] == "object" {
		return given, nil
	}
	m := merger{root: root}
	top := m.merge(root)
	if m.err != nil {
		return nil, m.err
	}
	fitted := maps.Clone(root)
	for _, keyword := range append([]string{"required"}, notAtTop...) {
		delete(fitted, keyword)
	}
	fitted["type"], fitted["properties"] = "object", top.properties
	if len(top.required) > 0 {
		fitted["required"] = top.required
	}
	if !plain {
		// The model can still read the rules that the host cannot enforce.
		rules := maps.Clone(root)
		maps.DeleteFunc(rules, func(keyword string, _ any) bool { return keyword == "$ref" || !slices.Contains(notAtTop, keyword) })
		if len(rules) > 0 {
			text, _ := json.Marshal(rules) // it was decoded from JSON
			description, _ := root["description"].(string)
			fitted["description"] = strings.TrimSpace(description + "\n\nThe input must also match this JSON Schema: " + string(text))
		}
		repoint(fitted, root)
	}
	return json.Marshal(fitted)
}

func allowsType(schema object, name string) bool {
	several, _ := schema["type"].([]any)
	return schema["type"] == nil || schema["type"] == name || slices.Contains(several, any(name))
}

// walk visits a schema and the schemas in it, but no data, such as a default.
func walk(value any, visit func(schema object)) {
	switch value := value.(type) {
	case []any:
		for _, schema := range value {
			walk(schema, visit)
		}
	case object:
		visit(value)
		for keyword, inner := range value {
			switch keyword {
			case "properties", "patternProperties", "dependentSchemas", "$defs", "definitions":
				named, _ := inner.(object)
				for _, schema := range named {
					walk(schema, visit)
				}
			case "items", "prefixItems", "additionalProperties", "contains", "allOf", "anyOf", "oneOf", "not", "if", "then", "else":
				walk(inner, visit)
			}
		}
	}
}

// addItems says of each array without items that they may be anything, and reports
// whether there was one.
func addItems(root object) (changed bool) {
	walk(root, func(schema object) {
		if schema["type"] != nil && allowsType(schema, "array") && schema["items"] == nil {
			schema["items"], changed = object{}, true
		}
	})
	return changed
}

// repoint mends the references into the keywords that fitted has lost, by keeping
// their targets under $defs.
func repoint(fitted, root object) {
	moved := object{}
	for _, keyword := range []string{"allOf", "anyOf", "oneOf"} {
		walk(root, func(schema object) {
			ref, _ := schema["$ref"].(string)
			if rest, found := strings.CutPrefix(ref, "#/"+keyword+"/"); found && root[keyword] != nil {
				schema["$ref"], moved[keyword] = "#/$defs/_top/"+keyword+"/"+rest, root[keyword]
			}
		})
	}
	if len(moved) > 0 {
		given, _ := root["$defs"].(object)
		defs := object{"_top": moved}
		maps.Copy(defs, given)
		fitted["$defs"] = defs
	}
}

// fields are what a schema says of an object's properties.
type fields struct {
	properties object
	required   []string
}

// add takes in more properties. One that is described twice gets both
// descriptions, joined by keyword.
func (f *fields) add(properties object, keyword string) {
	for name, schema := range properties {
		had, found := f.properties[name]
		if !found {
			f.properties[name] = schema
			continue
		}
		all := []any{had}
		if joined, _ := had.(object); len(joined) == 1 {
			if list, isList := joined[keyword].([]any); isList {
				all = slices.Clone(list)
			}
		}
		if !slices.ContainsFunc(all, func(other any) bool { return reflect.DeepEqual(other, schema) }) {
			f.properties[name] = object{keyword: append(all, schema)}
		}
	}
}

// and narrows f to the objects that also have other's fields.
func (f *fields) and(other fields) {
	f.add(other.properties, "allOf")
	for _, name := range other.required {
		if !slices.Contains(f.required, name) {
			f.required = append(f.required, name)
		}
	}
}

// merger gathers the fields of a schema from its references and alternatives.
type merger struct {
	root   object
	merges int
	err    error
}

func (m *merger) merge(schema object) fields {
	all := fields{properties: object{}}
	if m.merges++; m.merges > maxMerges {
		m.err = errors.New("its schema refers to itself at the top, or has too many alternatives there")
		return all
	}
	var own fields
	own.properties, _ = schema["properties"].(object)
	required, _ := schema["required"].([]any)
	for _, name := range required {
		if name, isText := name.(string); isText {
			own.required = append(own.required, name)
		}
	}
	all.and(own)
	if ref, found := schema["$ref"].(string); found {
		all.and(m.merge(m.resolve(ref)))
	}
	for _, part := range objectSchemas(schema["allOf"]) {
		all.and(m.merge(part))
	}
	all.and(m.either(objectSchemas(schema["anyOf"])))
	all.and(m.either(objectSchemas(schema["oneOf"])))
	return all
}

// either has the properties of every alternative, and requires those that all require.
func (m *merger) either(alternatives []object) fields {
	all := fields{properties: object{}}
	for i, alternative := range alternatives {
		next := m.merge(alternative)
		all.add(next.properties, "anyOf")
		if i == 0 {
			all.required = next.required
		}
		all.required = slices.DeleteFunc(all.required, func(name string) bool { return !slices.Contains(next.required, name) })
	}
	return all
}

func (m *merger) resolve(ref string) object {
	pointer, err := url.PathUnescape(ref)
	steps := strings.Split(pointer, "/")
	target := m.root
	for _, step := range steps[1:] {
		target, _ = target[strings.NewReplacer("~1", "/", "~0", "~").Replace(step)].(object)
	}
	if err != nil || steps[0] != "#" || target == nil {
		m.err = errors.New("its schema has a $ref at the top to something that it does not define")
		return nil
	}
	return target
}

// objectSchemas returns the schemas in a list that an object can match.
func objectSchemas(value any) (schemas []object) {
	list, _ := value.([]any)
	for _, item := range list {
		if schema, found := item.(object); found && allowsType(schema, "object") {
			schemas = append(schemas, schema)
		}
	}
	return schemas
}
