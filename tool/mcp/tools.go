package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/internal/machine"
)

const otherwise = "*"

// adapt returns the chosen tools that can be used, and a warning for each fault. The
// caller holds c.mu.
func (c *Conn) adapt(listed listing) (tools []steerway.Tool, warnings []string) {
	if len(listed) == 0 {
		return nil, []string{"an MCP server has no tools"}
	}
	names, uses := slices.Sorted(maps.Keys(listed)), map[string]int{}
	for _, pattern := range unmatched(slices.Concat(c.opts.Include, c.opts.Exclude), names) {
		warnings = append(warnings, fmt.Sprintf("%q in include or exclude matches none of an MCP server's tools, which are %s", pattern, quoteNames(names)))
	}
	for _, name := range names {
		uses[c.names.plain(name)]++
	}
	names = slices.DeleteFunc(names, func(name string) bool { return !c.opts.chooses(name) })
	for i, name := range names {
		if len(tools) == maxTools {
			return tools, append(warnings, fmt.Sprintf("only %d of an MCP server's tools are used, so choose with include or exclude; left out are %s",
				maxTools, quoteNames(names[i:])))
		}
		tool, err := c.adaptTool(name, listed[name])
		if err == nil {
			tool.Name, err = c.names.assign(name, uses)
		}
		if err != nil {
			warnings = append(warnings, fmt.Sprintf("the MCP tool %.128q is left out: %v", name, err))
			continue
		}
		tools = append(tools, tool)
	}
	return tools, warnings
}

func (c *Conn) adaptTool(name string, listed *sdk.Tool) (tool steerway.Tool, err error) {
	switch {
	case strings.TrimSpace(name) == "" || len(name) > maxListedName:
		return tool, fmt.Errorf("its name must be text of 1 to %d bytes", maxListedName)
	case listed == nil:
		return tool, errors.New("its schema has an invalid x-mcp-header")
	}
	rule, has := c.opts.Tools[name]
	if !has {
		rule = c.opts.Tools[otherwise]
	}
	tool.Description = clip(cmp.Or(listed.Description, listed.Title), maxDescription)
	tool.Run = func(ctx context.Context, call *steerway.Call) (string, error) { return c.run(ctx, name, call) }
	tool.Effect, _ = machine.ParseEffect(rule.Effect) // Connect has checked it
	if rule.Approval == nil || *rule.Approval {
		tool.Approval = steerway.Always
	}
	tool.Schema, err = inputSchema(listed)
	return tool, err
}

func inputSchema(tool *sdk.Tool) (json.RawMessage, error) {
	exact, _ := tool.Meta[exactSchema].(string)
	var outline struct {
		Type       any
		Properties map[string]json.RawMessage
		Required   []string
	}
	if json.Unmarshal([]byte(exact), &outline) != nil {
		return nil, errors.New(`its schema must be an object, with an object for "properties" and a list of names for "required"`)
	}
	if types, _ := outline.Type.([]any); outline.Type != nil && outline.Type != "object" && !slices.Contains(types, "object") {
		return nil, errors.New(`its schema's type must be "object"`)
	}
	// Some providers refuse a schema without a type and properties, or with null for a keyword.
	schema := map[string]any{"properties": map[string]any{}}
	given, _ := decodeExact(exact).(map[string]any)
	maps.DeleteFunc(given, func(_ string, value any) bool { return value == nil })
	maps.Copy(schema, given)
	schema["type"] = "object"
	data, err := json.Marshal(schema)
	if len(data) > maxSchema {
		return nil, fmt.Errorf("its schema has %d bytes, and the limit is %d", len(data), maxSchema)
	}
	return data, err
}
