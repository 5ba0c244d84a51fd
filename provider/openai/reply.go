package openai

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/tidwall/gjson"

	"github.com/steerway/steerway/event"
)

const (
	maxCalls    = 1024
	maxRawDepth = 100
)

// withRaw gives a reply what its model wants back.
func (c client) withRaw(reply event.Reply, replay any) (event.Reply, error) {
	var err error
	if reply.Raw, err = json.Marshal(replay); err != nil || deeperThan(gjson.ParseBytes(reply.Raw), maxRawDepth) {
		return event.Reply{}, c.host.Fatalf("gave reasoning that cannot be kept, since it is not JSON nested at most %d deep; check the host", maxRawDepth)
	}
	return reply, nil
}

func deeperThan(value gjson.Result, limit int) bool {
	if value.Type != gjson.JSON {
		return false
	}
	deeper := limit == 0
	value.ForEach(func(_, inner gjson.Result) bool {
		deeper = deeper || deeperThan(inner, limit-1)
		return !deeper
	})
	return deeper
}

// newCall takes no input to mean an empty one.
func newCall(id, tool string, input []byte) event.Call {
	if len(bytes.TrimSpace(input)) == 0 {
		input = []byte("{}")
	}
	return event.Call{ID: id, Tool: tool, Input: input}
}

// callList holds a reply's calls, and takes one that a host repeats only once.
type callList struct {
	all    []event.Call
	places map[[2]string]int
}

// add returns the call's position. Without an ID, a repeat cannot be told from
// a second call, and is kept.
func (l *callList) add(call event.Call) int {
	key := [2]string{call.ID, action(call)}
	if i, repeated := l.places[key]; repeated && call.ID != "" {
		return i
	}
	if l.places == nil {
		l.places = map[[2]string]int{}
	}
	l.places[key], l.all = len(l.all), append(l.all, call)
	return len(l.all) - 1
}

// action is equal for calls of one tool with one input, however that is spaced
// or its keys are ordered.
func action(call event.Call) string {
	var input any
	decoder := json.NewDecoder(bytes.NewReader(call.Input))
	decoder.UseNumber()
	if json.Valid(call.Input) && decoder.Decode(&input) == nil {
		if plain, err := json.Marshal(input); err == nil {
			call.Input = plain
		}
	}
	return fmt.Sprintf("%q %s", call.Tool, call.Input)
}

// given returns a field's JSON, or nothing if it is absent or null.
func given(field gjson.Result) string {
	if field.Type == gjson.Null {
		return ""
	}
	return field.Raw
}

// origin says in a reply's Raw which model gave it. No other is sent it.
type origin struct {
	Provider string `json:"provider"`
	Model    string `json:"model"`
}
