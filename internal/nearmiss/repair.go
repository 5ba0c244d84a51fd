package nearmiss

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/steerway/steerway/internal/plainjson"
)

// A repairer repairs values against the parts of one schema. It works on JSON's
// text, so that numbers keep their digits, strings their escapes and keys their order.
type repairer struct {
	root schema
	// renameExtraKeys also repairs the keys of an object that allows unlisted ones.
	renameExtraKeys bool
}

// allowing returns the alternatives of s that allow a value of that kind.
func (r repairer) allowing(s schema, k kind) []schema {
	return slices.DeleteFunc(s.alternatives(r.root), func(option schema) bool { return !option.allows(k) })
}

// unwrap takes the input out of a lone {"arguments": …} that the schema refuses.
func (r repairer) unwrap(object json.RawMessage) json.RawMessage {
	const wrapper = "arguments"
	members, options := membersOf(object), r.allowing(r.root, objectKind)
	if len(members) != 1 || members[0].key != wrapper || len(options) != 1 {
		return object
	}
	s := options[0]
	isProperty := slices.ContainsFunc(propertyNames(s), func(name string) bool { return fold(name) == wrapper })
	if inner, found := wholeObject(members[0].value); found && !isProperty && !s.namesKeysElsewhere() && refusesKeys(s, members) {
		return inner
	}
	return object
}

func (r repairer) value(s schema, value json.RawMessage, depth int) json.RawMessage {
	if s == nil || depth > maxDepth {
		return value
	}
	k := kindOf(value)
	switch options := r.allowing(s, k); {
	case len(options) == 0:
		return r.convert(s, value, depth)
	case k == stringKind:
		return choice(options, value)
	case k == objectKind && len(options) == 1:
		return r.object(options[0], value, depth)
	case k == arrayKind && len(options) == 1:
		return r.array(options[0], value, depth)
	}
	return value
}

// convert repairs a value of a kind that s does not allow.
func (r repairer) convert(s schema, value json.RawMessage, depth int) json.RawMessage {
	text, isString := stringIn(value)
	inner := unfence([]byte(text))
	if lower := strings.ToLower(string(inner)); lower == "true" || lower == "false" {
		inner = []byte(lower)
	}
	if json.Valid(inner) && r.takesDecoded(s, inner) {
		if arrays := r.allowing(s, arrayKind); kindOf(inner) != arrayKind &&
			slices.ContainsFunc(arrays, func(array schema) bool { return len(r.allowing(array.items(), stringKind)) > 0 }) {
			return value // it could also be the one string of an array
		}
		return r.value(s, inner, depth+1)
	}
	// Such text may be a broken array, or stand for an empty one.
	if kindOf(value) == nullKind || isString && (len(inner) == 0 || inner[0] == '[' || string(inner) == "null") {
		return value
	}
	arrays := r.allowing(s, arrayKind)
	if len(arrays) != 1 || arrays[0].has("prefixItems") {
		return value
	}
	item := r.value(arrays[0].items(), value, depth+1)
	if len(r.allowing(arrays[0].items(), kindOf(item))) == 0 {
		return value
	}
	return slices.Concat([]byte("["), item, []byte("]"))
}

// takesDecoded reports whether s takes the JSON that was found in a string.
func (r repairer) takesDecoded(s schema, value json.RawMessage) bool {
	k := kindOf(value)
	return k != nullKind && slices.ContainsFunc(r.allowing(s, k), func(option schema) bool {
		return k != numberKind || option.hasType("number") || !bytes.ContainsAny(value, ".eE")
	})
}

// choice repairs a string if every option lists the strings that it allows.
func choice(options []schema, value json.RawMessage) json.RawMessage {
	var names []string
	for _, option := range options {
		if option.choices() == nil {
			return value
		}
		for _, choice := range option.choices() {
			if name, isString := choice.(string); isString {
				names = append(names, name)
			}
		}
	}
	given, _ := stringIn(value)
	if name, found := match(given, names); found && name != given {
		return quote(name)
	}
	return value
}

func (r repairer) array(s schema, value json.RawMessage, depth int) json.RawMessage {
	var items []json.RawMessage
	if s.items() == nil || json.Unmarshal(value, &items) != nil {
		return value
	}
	repaired, changed := make([][]byte, len(items)), false
	for i, item := range items {
		repaired[i] = r.value(s.items(), item, depth+1)
		changed = changed || !bytes.Equal(repaired[i], item)
	}
	if !changed {
		return value
	}
	return slices.Concat([]byte("["), bytes.Join(repaired, []byte(",")), []byte("]"))
}

func (r repairer) object(s schema, value json.RawMessage, depth int) json.RawMessage {
	members := membersOf(value)
	changed := r.rename(s, members)
	var repaired [][]byte
	for _, m := range members {
		property, listed := asSchema(s["properties"])[m.key]
		if !listed && !s.namesKeysElsewhere() {
			property = s["additionalProperties"]
		}
		optional := listed && !slices.Contains(s.list("required"), any(m.key))
		if optional && kindOf(m.value) == nullKind && len(r.allowing(asSchema(property), nullKind)) == 0 {
			changed = true
			continue
		}
		inner := r.value(asSchema(property), m.value, depth+1)
		changed = changed || !bytes.Equal(inner, m.value)
		repaired = append(repaired, slices.Concat(quote(m.key), []byte(":"), inner))
	}
	if !changed {
		return value
	}
	return slices.Concat([]byte("{"), bytes.Join(repaired, []byte(",")), []byte("}"))
}

// rename gives members the names of the properties that they stand for, and reports
// whether it changed any. The keys of a map, whose values have a schema, are data.
func (r repairer) rename(s schema, members []member) (changed bool) {
	if s.namesKeysElsewhere() || len(asSchema(s["additionalProperties"])) > 0 || !r.renameExtraKeys && !refusesKeys(s, members) {
		return false
	}
	names, meant, uses := propertyNames(s), make([]string, len(members)), map[string]int{}
	for i, m := range members {
		meant[i] = m.key
		if name, found := match(m.key, names); found {
			meant[i] = name
		}
		uses[meant[i]]++
	}
	for i, name := range meant {
		if uses[name] == 1 && members[i].key != name {
			members[i].key, changed = name, true
		}
	}
	return changed
}

// refusesKeys reports whether s allows no unlisted key, or requires a key that is missing.
func refusesKeys(s schema, members []member) bool {
	return s["additionalProperties"] == false || slices.ContainsFunc(s.list("required"), func(name any) bool {
		return !slices.ContainsFunc(members, func(m member) bool { return name == m.key })
	})
}

func propertyNames(s schema) []string { return slices.Collect(maps.Keys(asSchema(s["properties"]))) }

// A member is one key of an object, with its value.
type member struct {
	key   string
	value json.RawMessage
}

// membersOf returns an object's members in order. It returns none if a key is
// repeated, since readers differ on which of them counts.
func membersOf(object json.RawMessage) (members []member) {
	decoder, seen := json.NewDecoder(bytes.NewReader(object)), map[string]bool{}
	if _, err := decoder.Token(); err != nil {
		return nil
	}
	for decoder.More() {
		var m member
		key, err := decoder.Token()
		if m.key, _ = key.(string); err != nil || seen[m.key] || decoder.Decode(&m.value) != nil {
			return nil
		}
		seen[m.key], members = true, append(members, m)
	}
	return members
}

func quote(text string) json.RawMessage {
	quoted, _ := plainjson.Text(text) // a string always encodes
	return json.RawMessage(quoted)
}
