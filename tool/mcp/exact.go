package mcp

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// The SDK decodes every number as a float64, which rounds a large id. So an
// exactTransport hands it the JSON that a model will see as strings: a result's
// structured content in place, and a tool's schema under exactSchema in its
// _meta, since the SDK needs the schema too.
type exactTransport struct{ sdk.Transport }

const (
	exactSchema = "steerway/inputSchema"
	// allNames, in the _meta of a list of tools, also names those that the SDK drops.
	allNames = "steerway/names"
)

func (t exactTransport) Connect(ctx context.Context) (sdk.Connection, error) {
	conn, err := t.Transport.Connect(ctx)
	return exactConnection{conn}, err
}

type exactConnection struct{ sdk.Connection }

type methodKey struct{}

// Write tells an endpoint the method, for a header.
func (c exactConnection) Write(ctx context.Context, message jsonrpc.Message) error {
	if request, ok := message.(*jsonrpc.Request); ok {
		ctx = context.WithValue(ctx, methodKey{}, request.Method)
	}
	return c.Connection.Write(ctx, message)
}

func (c exactConnection) Read(ctx context.Context) (jsonrpc.Message, error) {
	message, err := c.Connection.Read(ctx)
	response, ok := message.(*jsonrpc.Response)
	if !ok {
		return message, err
	}
	result, ok := decodeExact(string(response.Result)).(map[string]any)
	if !ok {
		return message, err
	}
	if structured := result["structuredContent"]; structured != nil {
		result["structuredContent"] = encode(structured)
	}
	if tools, isList := result["tools"].([]any); isList {
		names := make([]any, len(tools))
		for i, given := range tools {
			tool := usedFields(given)
			tools[i], names[i] = tool, tool["name"]
		}
		result["_meta"] = map[string]any{allNames: names}
		delete(result, "ttlMs") // or the SDK would answer a refresh from its cache
	}
	response.Result = json.RawMessage(encode(result))
	return response, err
}

// usedFields returns the fields of a listed tool that are used, each with its proper
// type. One malformed field would keep the SDK from decoding the whole list.
func usedFields(given any) map[string]any {
	fields, _ := given.(map[string]any)
	tool := map[string]any{"inputSchema": fields["inputSchema"], "_meta": map[string]any{exactSchema: encode(fields["inputSchema"])}}
	for _, key := range []string{"name", "title", "description"} {
		tool[key], _ = fields[key].(string)
	}
	return tool
}

// decodeExact keeps the digits of numbers. It returns nil if text is not JSON.
func decodeExact(text string) (value any) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	_ = decoder.Decode(&value)
	return value
}

func encode(value any) string {
	data, _ := json.Marshal(value) // it came from JSON
	return string(data)
}
