package nearmiss

import (
	"encoding/json"
	"slices"
	"strings"
)

// A kind is one of JSON's types, by its name in JSON Schema.
type kind string

const (
	nullKind    kind = "null"
	booleanKind kind = "boolean"
	numberKind  kind = "number"
	stringKind  kind = "string"
	arrayKind   kind = "array"
	objectKind  kind = "object"
)

// kindOf takes valid JSON with no space ahead of it.
func kindOf(value json.RawMessage) kind {
	switch value[0] {
	case 'n':
		return nullKind
	case 't', 'f':
		return booleanKind
	case '"':
		return stringKind
	case '[':
		return arrayKind
	case '{':
		return objectKind
	}
	return numberKind
}

// A schema is a decoded JSON Schema. Nil allows any value, and so repairs none. It
// also stands for each schema that this package does not understand.
type schema map[string]any

func parseSchema(text json.RawMessage) (s schema) {
	if json.Unmarshal(text, &s) != nil {
		return nil
	}
	return s
}

func asSchema(value any) schema {
	s, _ := value.(map[string]any)
	return s
}

func (s schema) has(keywords ...string) bool {
	return slices.ContainsFunc(keywords, func(keyword string) bool { return s[keyword] != nil })
}

func (s schema) list(keyword string) []any {
	list, _ := s[keyword].([]any)
	return list
}

// choices returns the values of enum or const, or nil if s has neither.
func (s schema) choices() []any {
	if value, has := s["const"]; has {
		return []any{value}
	}
	return s.list("enum")
}

// allows reports whether s allows some value of that kind.
func (s schema) allows(k kind) bool {
	if k == nullKind && s["nullable"] == true {
		return true
	}
	if s.has("type") {
		return s.hasType(string(k)) || k == numberKind && s.hasType("integer")
	}
	return s.choices() == nil || slices.ContainsFunc(s.choices(), func(choice any) bool {
		encoded, err := json.Marshal(choice)
		return err == nil && kindOf(encoded) == k
	})
}

func (s schema) hasType(name string) bool {
	return s["type"] == name || slices.Contains(s.list("type"), any(name))
}

// items returns the schema of every item of an array, which a tuple does not have.
func (s schema) items() schema {
	if s.has("prefixItems") {
		return nil
	}
	return asSchema(s["items"])
}

// maxBranches bounds the references and branches followed for one value, since
// references can form a cycle.
const maxBranches = 256

// alternatives returns the schemas of which a value must fit one, with references
// and unions resolved.
func (s schema) alternatives(root schema) (plain []schema) {
	for queue, followed := []schema{s}, 0; len(queue) > 0; followed++ {
		next := queue[0]
		queue = queue[1:]
		ref, isRef := next["$ref"].(string)
		union := slices.Concat(next.list("anyOf"), next.list("oneOf"))
		switch {
		case followed == maxBranches:
			return []schema{nil}
		case next.has("properties", "items"):
			plain = append(plain, next)
		case isRef:
			queue = append(queue, root.at(ref))
		case len(union) > 0:
			for _, branch := range union {
				queue = append(queue, asSchema(branch))
			}
		case len(next.list("allOf")) == 1:
			queue = append(queue, asSchema(next.list("allOf")[0]))
		default:
			plain = append(plain, next)
		}
	}
	return plain
}

// at follows a reference within the same document.
func (s schema) at(ref string) schema {
	path := strings.Split(ref, "/")
	if path[0] != "#" {
		return nil
	}
	for _, name := range path[1:] {
		s = asSchema(s[strings.NewReplacer("~1", "/", "~0", "~").Replace(name)])
	}
	return s
}

// namesKeysElsewhere reports whether an object may have meaningful keys that its
// properties do not list.
func (s schema) namesKeysElsewhere() bool {
	return s.has("patternProperties", "$ref", "allOf", "anyOf", "oneOf", "if", "dependentSchemas")
}
