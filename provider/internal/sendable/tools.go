package sendable

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/steerway/steerway"
)

// usualMaxTools is taken for the limit of a host that does not say what its own is.
const usualMaxTools = 128

// Hosts have no codes for these refusals, so they are known by their words.
var (
	toolByIndex  = regexp.MustCompile(`(?:function_declarations|tools)[.\[](\d+)\]?\.(?:custom\.|function\.)?(?:input_schema|parameters|description|name: (?:String should|Invalid function name))`)
	toolByName   = regexp.MustCompile(`(?i)invalid schema for function '([\w-]+)'`)
	tooManyTools = regexp.MustCompile(`(?i)(?:'tools' ?: (?:array too long|maximum number of items)|tools have been provided but the maximum)\D*(\d+)|at most (\d+) function declarations|too many tools`)
)

type digest = [sha256.Size]byte

// toolDigest changes with the tool, so that a mended one is offered again.
func toolDigest(tool steerway.ToolSpec) digest {
	return sha256.Sum256(slices.Concat([]byte(tool.Name+"\x00"+tool.Description+"\x00"), tool.Schema))
}

// fitTools returns the tools that the host takes, with schemas that it takes.
func (f *Fitter) fitTools(given []steerway.ToolSpec) (tools []steerway.ToolSpec) {
	for _, tool := range given {
		schema, err := fitSchema(tool.Schema)
		limit := int(f.maxTools.Load())
		switch {
		case err != nil:
			f.warnOfTool(tool, err.Error())
		case tool.Name != Name(tool.Name, f.limits.ToolName):
			f.warnOfTool(tool, fmt.Sprintf(`its name must have 1 to %d letters, digits, "_" and "-"`, f.limits.ToolName))
		case f.refused.has(toolDigest(steerway.ToolSpec{Name: tool.Name, Description: tool.Description, Schema: schema})):
		case limit > 0 && len(tools) >= limit:
			f.warnOfTool(tool, fmt.Sprintf("the host takes at most %d tools; give the agent fewer", limit))
		default:
			tool.Schema = schema
			tools = append(tools, tool)
		}
	}
	return tools
}

// learnTools reports whether a refusal blames some of the tools that were sent,
// which [Fitter.fitTools] then leaves out.
func (f *Fitter) learnTools(refusal error, sent []steerway.ToolSpec) bool {
	text, blamed := refusal.Error(), -1
	if match := tooManyTools.FindStringSubmatch(text); match != nil {
		limit, _ := strconv.Atoi(match[1] + match[2])
		if limit = cmp.Or(limit, usualMaxTools); limit >= len(sent) {
			return false
		}
		f.maxTools.Store(int64(limit))
		return true
	}
	if match := toolByName.FindStringSubmatch(text); match != nil {
		blamed = slices.IndexFunc(sent, func(tool steerway.ToolSpec) bool { return tool.Name == match[1] })
	} else if match := toolByIndex.FindStringSubmatch(text); match != nil {
		blamed, _ = strconv.Atoi(match[1])
	}
	if blamed < 0 || blamed >= len(sent) {
		return false
	}
	f.refused.add(toolDigest(sent[blamed]))
	f.warnOfTool(sent[blamed], text)
	return true
}

func (f *Fitter) warnOfTool(tool steerway.ToolSpec, reason string) {
	if f.warned.add(toolDigest(tool)) {
		f.logger.Warn("a tool is left out of the model's requests", "tool", tool.Name, "reason", reason)
	}
}
