package mcp

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

func resultText(result *sdk.CallToolResult) string {
	var parts []string
	for _, content := range result.Content {
		parts = append(parts, contentText(content))
	}
	if structured, ok := result.StructuredContent.(string); ok && !repeats(parts, structured) { // see exactTransport
		parts = append(parts, structured)
	}
	return strings.Join(parts, "\n")
}

// repeats reports whether the parts already say what structured does, as with
// most servers. The official Python server wraps a plain value in {"result": …},
// and gives a list as one part for each item.
func repeats(parts []string, structured string) bool {
	var value any
	if len(parts) == 0 || json.Unmarshal([]byte(structured), &value) != nil {
		return false
	}
	said := func(value any) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return says(part, value) })
	}
	object, _ := value.(map[string]any)
	plain, wrapped := object["result"]
	items, _ := plain.([]any)
	return said(value) || wrapped && len(object) == 1 && (said(plain) || slices.EqualFunc(parts, items, says))
}

func says(part string, value any) bool {
	var decoded any
	return value == part || json.Unmarshal([]byte(part), &decoded) == nil && reflect.DeepEqual(decoded, value)
}

func contentText(content sdk.Content) string {
	switch c := content.(type) {
	case *sdk.TextContent:
		return c.Text
	case *sdk.ImageContent:
		return notShown("image", c.MIMEType, c.Data)
	case *sdk.AudioContent:
		return notShown("audio", c.MIMEType, c.Data)
	case *sdk.ResourceLink:
		return strings.TrimSpace(fmt.Sprintf("[link to %s: %s] %s", c.Name, c.URI, c.Description))
	case *sdk.EmbeddedResource:
		if r := c.Resource; r != nil && len(r.Blob) > 0 {
			return notShown("resource "+r.URI, r.MIMEType, r.Blob)
		} else if r != nil {
			return fmt.Sprintf("[resource %s]\n%s", r.URI, r.Text)
		}
	}
	return "[content that is not text, not shown]"
}

func notShown(what, mimeType string, data []byte) string {
	return fmt.Sprintf("[%s (%s, %d bytes), not shown]", what, mimeType, len(data))
}

func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return fmt.Sprintf("%s\n[cut: %d more bytes]", strings.ToValidUTF8(text[:limit], ""), len(text)-limit)
}
