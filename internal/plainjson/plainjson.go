// Package plainjson writes JSON without the HTML escapes of encoding/json, which
// would change tools' inputs and what a model reads.
package plainjson

import (
	"encoding/json"
	"io"
	"strings"
)

// Write writes value as one line.
func Write(to io.Writer, value any) error {
	encoder := json.NewEncoder(to)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// Text returns value with no line end.
func Text(value any) (string, error) {
	var text strings.Builder
	err := Write(&text, value)
	return strings.TrimSuffix(text.String(), "\n"), err
}
