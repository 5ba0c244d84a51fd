package steerway

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/steerway/steerway/internal/history"
	"github.com/steerway/steerway/internal/machine"
	"github.com/steerway/steerway/internal/nearmiss"
)

// toolset is a list of tools that has been checked. It does not change once it is made.
type toolset struct {
	byName map[string]Tool
	specs  []ToolSpec
	// repairers has the function that repairs each tool's input.
	repairers map[string]func(json.RawMessage) json.RawMessage
	// tokens estimates how much of a request the specs take.
	tokens int
}

func newToolset(tools []Tool) (*toolset, error) {
	set := &toolset{byName: map[string]Tool{}, repairers: map[string]func(json.RawMessage) json.RawMessage{}}
	for _, tool := range tools {
		if err := set.add(tool); err != nil {
			return nil, fmt.Errorf("tool %q: %w", tool.Name, err)
		}
	}
	return set, nil
}

func (set *toolset) add(tool Tool) (err error) {
	if tool.Schema == nil {
		tool.Schema = json.RawMessage(`{"type":"object","properties":{}}`)
	}
	switch _, taken := set.byName[tool.Name]; {
	case !namePattern.MatchString(tool.Name):
		return errors.New(`a name has 1 to 64 letters, digits, "_" and "-"`)
	case taken:
		return errors.New("another tool has that name")
	case tool.Run == nil:
		return errors.New("its Run is nil")
	case tool.QuestionTimeout < 0 || tool.QuestionTimeout > machine.MaxWait:
		return errors.New("its QuestionTimeout is negative, or more than a year")
	case !json.Valid(tool.Schema) || bytes.TrimSpace(tool.Schema)[0] != '{':
		return errors.New("its Schema is not a JSON object")
	}
	if tool.Effect, err = machine.ParseEffect(tool.Effect); err != nil {
		return err
	}
	set.byName[tool.Name], set.repairers[tool.Name] = tool, nearmiss.Repairer(tool.Schema)
	set.tokens += history.Tokens(tool.Name + tool.Description + string(tool.Schema))
	set.specs = append(set.specs, ToolSpec{Name: tool.Name, Description: tool.Description, Schema: tool.Schema})
	return nil
}
