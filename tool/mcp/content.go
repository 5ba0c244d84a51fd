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
	// Most servers repeat their structured content as text.
	repeats := func(part string) bool {
		var value any
		return json.Unmarshal([]byte(part), &value) == nil && reflect.DeepEqual(value, result.StructuredContent)
	}
	if result.StructuredContent != nil && !slices.ContainsFunc(parts, repeats) {
		data, _ := json.Marshal(result.StructuredContent) // it came from JSON
		parts = append(parts, string(data))
	}
	return strings.Join(parts, "\n")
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
