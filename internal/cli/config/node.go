package config

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

const nullTag = "!!null"

// node is a piece of the file, with the words that errors use for it.
type node struct {
	*yaml.Node
	path, what string
}

// A reader stores one key's value, or refuses it.
type (
	reader func(node) error
	fields map[string]reader
)

func (n node) origin() string { return fmt.Sprintf("%s:%d", n.path, n.Line) }

func (n node) errorf(format string, args ...any) error {
	return Value{Origin: n.origin()}.Errorf(format, args...)
}

func (n node) child(i int, what string) node {
	child := n.Content[i]
	if child.Kind == yaml.AliasNode {
		child = child.Alias
	}
	return node{child, n.path, what}
}

// refuseTags keeps "!env KEY" or "!include FILE" from being read as plain text.
func (n node) refuseTags() error {
	if n.Style&yaml.TaggedStyle != 0 && (n.Tag != "!!str" || n.Kind != yaml.ScalarNode) {
		return n.errorf("the tag %q means nothing here; remove it, or put quotes around text that begins with !", n.Tag)
	}
	for _, inner := range n.Content {
		if err := (node{inner, n.path, ""}).refuseTags(); err != nil {
			return err
		}
	}
	return nil
}

// each visits the entries of a mapping in order. One left empty has none.
func (n node) each(visit func(key, value node) error) error {
	if n.Tag == nullTag {
		return nil
	}
	if n.Kind != yaml.MappingNode {
		return n.errorf(`%s must be made of "key: value" lines`, n.what)
	}
	lines := map[string]int{}
	for i := 0; i < len(n.Content); i += 2 {
		key := n.child(i, "a key")
		folded := strings.ToLower(key.Value)
		if first, twice := lines[folded]; twice {
			return key.errorf("%q is already on line %d; keep one of them", key.Value, first)
		}
		lines[folded] = key.Line
		if err := visit(key, n.child(i+1, folded)); err != nil {
			return err
		}
	}
	return nil
}

func (n node) fields(known fields) error {
	return n.each(func(key, value node) error {
		read, found := known[value.what]
		if !found {
			return key.errorf("unknown key %q in %s; use %s", key.Value, n.what, OneOf(slices.Sorted(maps.Keys(known))))
		}
		return read(value)
	})
}

// OneOf words a list of choices for an error.
func OneOf(choices []string) string {
	last := len(choices) - 1
	if last < 1 {
		return strings.Join(choices, "")
	}
	return strings.Join(choices[:last], ", ") + " or " + choices[last]
}

func text(into *string) reader {
	return func(n node) error {
		if n.Kind != yaml.ScalarNode {
			return n.errorf("%s must be text; put quotes around it if it has a colon or brackets", n.what)
		}
		if n.Tag != nullTag {
			*into = n.Value
		}
		return nil
	}
}

func optionalText(into **string) reader {
	return func(n node) error {
		// Taken as text, these would go to the model as its advisory.
		if n.Style == 0 && slices.Contains([]string{"true", "false", "on", "off", "yes", "no"}, strings.ToLower(n.Value)) {
			return n.errorf(`%s must be text; write "" to turn it off, or leave the key out for the usual words`, n.what)
		}
		*into = new(string)
		return text(*into)(n)
	}
}

func value(into *Value) reader {
	return func(n node) error {
		if err := text(&into.Text)(n); err != nil {
			return err
		}
		into.Text, into.Origin = strings.TrimSpace(into.Text), n.origin()
		if into.Text == "" {
			return n.errorf("%s is empty; give it a value or remove it", n.what)
		}
		return nil
	}
}

func choice(into *string, choices ...string) reader {
	return func(n node) error {
		*into = strings.ToLower(strings.TrimSpace(n.Value))
		if !slices.Contains(choices, *into) {
			return n.errorf("%s must be %s", n.what, OneOf(choices))
		}
		return nil
	}
}

func number(into *int, most int) reader {
	return func(n node) (err error) {
		*into, err = Value{Text: n.Value, Origin: n.origin()}.Number(n.what, 1, most)
		return err
	}
}

// ParseDuration reads a time as people write it: in any letter case, with spaces, and with
// whole days of 24 hours first, as in 2d or 1d12h.
func ParseDuration(text string) (time.Duration, error) {
	text = strings.ToLower(strings.ReplaceAll(text, " ", ""))
	if number, rest, hasDays := strings.Cut(text, "d"); hasDays {
		if days, err := strconv.ParseUint(number, 10, 32); err == nil && (rest == "" || rest[0] >= '0' && rest[0] <= '9') {
			text = strconv.FormatUint(days*24, 10) + "h" + rest
		}
	}
	return time.ParseDuration(text)
}

func duration(into *time.Duration) reader {
	return func(n node) (err error) {
		*into, err = ParseDuration(n.Value)
		if err != nil || *into <= 0 {
			return n.errorf("%s must be a time above zero with its unit, such as 90s, 10m or 1h", n.what)
		}
		return nil
	}
}

var truths = map[string]bool{"true": true, "yes": true, "on": true, "false": false, "no": false, "off": false}

func boolean(into **bool) reader {
	return func(n node) error {
		truth, known := truths[strings.ToLower(strings.TrimSpace(n.Value))]
		if !known {
			return n.errorf("%s must be true or false", n.what)
		}
		*into = &truth
		return nil
	}
}

func names(into *[]Value) reader {
	return func(n node) error {
		if n.Kind != yaml.SequenceNode {
			return n.errorf("%s must be a list, such as [a, b]; write [] for none", n.what)
		}
		*into = make([]Value, len(n.Content))
		seen := map[string]bool{}
		for i := range n.Content {
			name := &(*into)[i]
			if err := value(name)(n.child(i, "an entry of "+n.what)); err != nil {
				return err
			}
			folded := strings.ToLower(name.Text)
			if seen[folded] {
				return name.Errorf("%q is in %s twice; keep one of them", name.Text, n.what)
			}
			seen[folded] = true
		}
		return nil
	}
}
