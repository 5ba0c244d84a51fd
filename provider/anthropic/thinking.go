package anthropic

import (
	"fmt"
	"regexp"
	"strings"
)

// minBudget is the least thinking that can be asked for, in tokens.
const minBudget = 1024

// Models differ in how they are told to think, and only their names tell. An
// unknown name is taken to be that of a model that knows of effort.
var (
	// Up to 4.5, a model takes a budget of tokens.
	takesBudget = regexp.MustCompile(`claude-(3|4-|[a-z]+-4($|[-@]20|[-.][0-5]($|\D)))`)
	// From 5 on, a model thinks unasked, but shows none of it unless asked.
	thinksUnasked = regexp.MustCompile(`claude-[a-z]+-[5-9]`)
	// This one has another word for not thinking.
	notesBetweenTools = regexp.MustCompile(`claude-sonnet-5[-.]5`)
	// Claude 3, and Opus up to 4.1, refuse a higher limit than the usual one.
	shortOutput = regexp.MustCompile(`claude-(3|4-opus|opus-4($|[-@]20|[-.][01]($|\D)))`)
)

var budgets = map[string]int{"minimal": minBudget, "low": 2048, "medium": 8192, "high": 16000, "xhigh": 32000, "max": 64000}

// defaultMaxOutput leaves the two highest efforts room to think and still answer.
func defaultMaxOutput(model, effort string) int {
	if effort = strings.ToLower(strings.TrimSpace(effort)); (effort == "xhigh" || effort == "max") && !shortOutput.MatchString(model) {
		return 64000
	}
	return 32000
}

// thinking is how a model is asked to think. The zero value leaves it to the host.
type thinking struct {
	mode   string
	effort string
	budget int
}

func newThinking(model, effort string, maxOutput int) (thinking, error) {
	effort = strings.ToLower(strings.TrimSpace(effort))
	budget, known := budgets[effort]
	switch {
	case effort == "" && thinksUnasked.MatchString(model):
		return thinking{mode: "adaptive"}, nil
	case effort == "":
		return thinking{}, nil
	case effort == "none" && notesBetweenTools.MatchString(model):
		return thinking{mode: "between_tools"}, nil
	case effort == "none":
		return thinking{mode: "disabled"}, nil
	case !known:
		return thinking{}, fmt.Errorf("%.40q is not an effort: use none, minimal, low, medium, high, xhigh or max", effort)
	case takesBudget.MatchString(model) && maxOutput <= minBudget:
		return thinking{}, fmt.Errorf("model %q cannot think within an output limit of %d tokens: raise it above %d, or set no effort", model, maxOutput, minBudget)
	case takesBudget.MatchString(model):
		// Thinking counts as output, so a quarter is left for the answer.
		return thinking{mode: "enabled", budget: max(min(budget, maxOutput/4*3), minBudget)}, nil
	case effort == "minimal":
		return thinking{mode: "adaptive", effort: "low"}, nil
	default:
		return thinking{mode: "adaptive", effort: effort}, nil
	}
}

func (t thinking) addTo(body object, loopLacksThinking bool) {
	switch t.mode {
	case "":
	case "adaptive":
		body["thinking"] = object{"type": t.mode, "display": "summarized"}
	case "enabled":
		// With a budget, a run of calls must have begun with thinking. One that did
		// not, or whose thinking is gone, is finished without any.
		if !loopLacksThinking {
			body["thinking"] = object{"type": t.mode, "budget_tokens": t.budget}
		}
	default:
		body["thinking"] = object{"type": t.mode}
	}
	if t.effort != "" {
		body["output_config"] = object{"effort": t.effort}
	}
}
