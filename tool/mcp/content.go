package mcp

import (
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/steerway/steerway"
)

// resultText also adds the result's images to call, unless that is nil.
func resultText(result *sdk.CallToolResult, call *steerway.Call) string {
	var parts []string
	for _, content := range result.Content {
		parts = append(parts, contentText(content, call))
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

func contentText(content sdk.Content, call *steerway.Call) string {
	switch c := content.(type) {
	case *sdk.TextContent:
		return c.Text
	case *sdk.ImageContent:
		return show(call, "image", c.MIMEType, c.Data)
	case *sdk.AudioContent:
		return notShown("audio", c.MIMEType, c.Data)
	case *sdk.ResourceLink:
		return strings.TrimSpace(fmt.Sprintf("[link to %s: %s] %s", c.Name, c.URI, c.Description))
	case *sdk.EmbeddedResource:
		if r := c.Resource; r != nil && len(r.Blob) > 0 {
			return show(call, "resource "+r.URI, r.MIMEType, r.Blob)
		} else if r != nil {
			return fmt.Sprintf("[resource %s]\n%s", r.URI, r.Text)
		}
	}
	return "[content that is not text, not shown]"
}

// show adds data to the call's result if it is an image that fits, and returns the
// text that marks its place. The bytes decide its type, since a model's host refuses
// the whole request for an image that is mislabelled.
func show(call *steerway.Call, what, mimeType string, data []byte) string {
	actual := http.DetectContentType(data)
	if call == nil || call.ShowImage(actual, data) != nil {
		return notShown(what, mimeType, data)
	}
	return fmt.Sprintf("[%s (%s, %d bytes), attached]", what, actual, len(data))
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
