package demo

import (
	"regexp"
	"slices"
	"strings"

	"github.com/steerway/steerway/event"
)

const (
	summaryLead = "The scripted demo cannot summarise, so what was said and found here is left out."
	toolsLead   = "Tools used since the last message: "
)

// landmark finds, in a conversation written as text, a message, a result, or the
// tools of an earlier summary.
var landmark = regexp.MustCompile(`(?m)^(?:USER:|RESULT OF (\w+):|` + toolsLead + `([\w, ]+)\.)$`)

// summarise keeps the one thing that the script needs to go on with its task
// and not start it again.
func summarise(conversation string) event.Reply {
	tools := toolsUsed(conversation)
	if len(tools) == 0 {
		return event.Reply{Text: summaryLead}
	}
	return event.Reply{Text: summaryLead + "\n" + toolsLead + strings.Join(tools, ", ") + "."}
}

func toolsUsed(text string) (tools []string) {
	for _, found := range landmark.FindAllStringSubmatch(text, -1) {
		if names := found[1] + found[2]; names == "" {
			tools = nil
		} else {
			tools = append(tools, strings.Split(names, ", ")...)
		}
	}
	slices.Sort(tools)
	return slices.Compact(tools)
}
