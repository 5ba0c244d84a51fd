// Package nearmiss repairs a tool call that is wrong in form but has only one
// possible meaning. It leaves alone whatever could mean two things, and never
// completes JSON or edits free text.
package nearmiss

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
)

// maxDepth bounds how deep in an input repairs are made.
const maxDepth = 32

// Name returns the one of names that given stands for, or else given.
func Name(given string, names []string) string {
	bare := strings.TrimSpace(given)
	const prefix = "functions."
	if len(bare) > len(prefix) && strings.EqualFold(bare[:len(prefix)], prefix) {
		bare = bare[len(prefix):]
	}
	if name, found := match(bare, names); found {
		return name
	}
	return given
}

// Repairer returns a function that repairs an input's near misses of a JSON Schema. Input
// that fits, or that has no repair, is returned as it is.
func Repairer(schemaJSON json.RawMessage) func(input json.RawMessage) json.RawMessage {
	root := sync.OnceValue(func() schema { return parseSchema(schemaJSON) })
	return func(input json.RawMessage) json.RawMessage { return repair(root(), input) }
}

func repair(root schema, input json.RawMessage) json.RawMessage {
	object, found := wholeObject(input)
	if !found || root == nil {
		return input
	}
	r := repairer{root: root}
	object = r.unwrap(object)
	if bytes.Equal(r.value(root, object, 0), bytes.TrimSpace(input)) {
		return input
	}
	// A repair must not let a call run with an option, such as dryRun for dry_run, ignored.
	r.renameExtraKeys = true
	return r.value(root, object, 0)
}

var codeFence = regexp.MustCompile("(?is)^```(?:json)?(.*)```$")

// unfence returns text without the space and the code fence around it.
func unfence(text []byte) []byte {
	text = bytes.TrimSpace(text)
	if inside := codeFence.FindSubmatch(text); inside != nil {
		return bytes.TrimSpace(inside[1])
	}
	return text
}

// wholeObject finds the object that text is, perhaps in a code fence or a JSON string.
func wholeObject(text []byte) (object json.RawMessage, found bool) {
	object = unfence(text)
	if inner, isString := stringIn(object); isString {
		object = unfence([]byte(inner))
	}
	return object, json.Valid(object) && kindOf(object) == objectKind
}

func stringIn(value json.RawMessage) (text string, isString bool) {
	isString = bytes.HasPrefix(value, []byte(`"`)) && json.Unmarshal(value, &text) == nil
	return text, isString
}

// match returns the name that given equals, or else the only one that it equals
// once both are folded.
func match(given string, names []string) (name string, found bool) {
	if slices.Contains(names, given) {
		return given, true
	}
	folded := fold(given)
	for _, candidate := range names {
		if fold(candidate) != folded || found && candidate == name {
			continue
		}
		if found {
			return "", false
		}
		name, found = candidate, true
	}
	return name, found
}

// fold removes letter case and the separators between words. Any other "_" or "-"
// stays, as it has a meaning in "_id", "-date" or "1-2".
func fold(name string) string {
	runes := []rune(strings.ToLower(name))
	var folded strings.Builder
	for i, r := range runes {
		inside := (r == '_' || r == '-') && i > 0 && i < len(runes)-1
		if !inside || !separatesWords(runes[i-1], runes[i+1]) {
			folded.WriteRune(r)
		}
	}
	return folded.String()
}

func separatesWords(before, after rune) bool {
	return unicode.IsLetter(before) && (unicode.IsLetter(after) || unicode.IsDigit(after)) || unicode.IsDigit(before) && unicode.IsLetter(after)
}
