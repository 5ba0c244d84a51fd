package mcp

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/internal/machine"
)

const (
	maxName   = 64
	otherwise = "*"
)

func listTools(ctx context.Context, session *sdk.ClientSession) (map[string]*sdk.Tool, error) {
	tools := map[string]*sdk.Tool{}
	for tool, err := range session.Tools(ctx, nil) {
		if err != nil {
			return nil, err
		}
		if tools[tool.Name] = tool; len(tools) > maxTools {
			return nil, fmt.Errorf("it has more than %d tools: set it up to offer fewer", maxTools)
		}
	}
	return tools, nil
}

func (c *Conn) adapt(listed map[string]*sdk.Tool) ([]steerway.Tool, error) {
	names := slices.Sorted(maps.Keys(listed))
	for _, name := range slices.Sorted(maps.Keys(c.opts.Tools)) {
		if name != otherwise && listed[name] == nil {
			return nil, fmt.Errorf("there is a rule for %q, but no such tool: its tools are %.128q", name, names)
		}
	}
	var tools []steerway.Tool
	for i, safe := range safeNames(c.opts.Name, names) {
		name := names[i]
		rule, has := c.opts.Tools[name]
		if !has {
			rule = c.opts.Tools[otherwise]
		}
		tool := steerway.Tool{
			Name:        safe,
			Description: clip(cmp.Or(listed[name].Description, listed[name].Title), maxDescription),
			Run:         func(ctx context.Context, call *steerway.Call) (string, error) { return c.run(ctx, name, call) },
		}
		tool.Effect, _ = machine.ParseEffect(rule.Effect) // Connect has checked it
		if rule.Approval == nil || *rule.Approval {
			tool.Approval = steerway.Always
		}
		var err error
		if tool.Schema, err = inputSchema(listed[name]); err != nil {
			return nil, fmt.Errorf("tool %.128q: %w", name, err)
		}
		tools = append(tools, tool)
	}
	return tools, nil
}

func inputSchema(tool *sdk.Tool) (json.RawMessage, error) {
	// Some providers refuse a schema without these two.
	schema := map[string]any{"type": "object", "properties": map[string]any{}}
	exact, _ := tool.Meta[exactSchema].(string)
	given, _ := decodeExact(exact).(map[string]any)
	maps.Copy(schema, given)
	data, err := json.Marshal(schema)
	if len(data) > maxSchema {
		return nil, fmt.Errorf("its schema has %d bytes, and the limit is %d", len(data), maxSchema)
	}
	return data, err
}

var unsafeInName = regexp.MustCompile(`[^a-zA-Z0-9_-]`)

// safeNames gives each tool a name that every provider takes. Of those that
// collide, one that needed no change keeps its name.
func safeNames(server string, tools []string) []string {
	prefix := unsafeInName.ReplaceAllString(server, "_") + "_"
	if strings.ContainsAny(prefix[:1], "0123456789-") {
		prefix = "_" + prefix
	}
	names, uses := make([]string, len(tools)), map[string]int{}
	for i, tool := range tools {
		names[i] = prefix + unsafeInName.ReplaceAllString(tool, "_")
		uses[names[i]]++
	}
	for i, name := range names {
		if len(name) > maxName || uses[name] > 1 && name != prefix+tools[i] {
			sum := sha256.Sum256([]byte(server + "\x00" + tools[i]))
			hash := fmt.Sprintf("_%x", sum[:4])
			names[i] = name[:min(len(name), maxName-len(hash))] + hash
		}
	}
	return names
}
