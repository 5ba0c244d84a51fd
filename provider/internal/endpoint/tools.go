package endpoint

import (
	"cmp"
	"fmt"
	"regexp"

	"github.com/tidwall/gjson"

	"github.com/steerway/steerway/provider/internal/encoded"
)

// toolPosition is how hosts point to a tool. Gemini lists all of them inside the first.
var toolPosition = regexp.MustCompile(`\btools(?:\[0\]\.function_declarations)?[.\[](\d{1,6})\b`)

// nameTool adds the tool's name to a refusal that gives only its position in the request's body.
func nameTool(refusal error, body *encoded.JSON) error {
	match := toolPosition.FindStringSubmatch(refusal.Error())
	if match == nil {
		return refusal
	}
	sent, _ := body.Bytes() // a body with an error is never sent
	tool := gjson.GetBytes(sent, "tools."+match[1])
	if name := cmp.Or(tool.Get("name").Str, tool.Get("function.name").Str); name != "" {
		return fmt.Errorf("%w; that is the tool %.128q, so mend it or take it from the agent", refusal, name)
	}
	return refusal
}
