package demo

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
)

// scene is where the script stands, as history tells it.
type scene struct {
	tools []steerway.ToolSpec
	turn  int
	// order is the message being worked on, and orders counts those so far.
	order  event.Entry
	orders int
	// findings are the results of the calls made for order.
	findings []finding
	// forgotten are the tools used for order whose results a compaction took.
	forgotten []string
	// known holds the names at the top of the workspace, once it was listed.
	known []string
	// unread are this turn's messages that no whole reply has followed.
	unread []event.Entry
	// introduced says that a whole reply was given.
	introduced bool
	// cut is what ended this turn's last reply early, if anything did.
	cut event.Cut
	// setbacks word what people did to the calls of the last whole reply.
	setbacks []string
	// detached counts this turn's calls that went on in the background, and late
	// holds the results of such calls that no whole reply has followed.
	detached int
	late     []string
	// concluded says that the order got its closing words.
	concluded bool
	// child says that the session is a subagent's.
	child bool
	// edits is nil unless the show of ten edits is on.
	edits *edits
}

// input covers the arguments of every tool that the script calls.
type input struct {
	Pattern string `json:"pattern,omitempty"`
	Path    string `json:"path,omitempty"`
	Limit   int    `json:"limit,omitempty"`
	Content string `json:"content,omitempty"`

	Task    string          `json:"task,omitempty"`
	Title   string          `json:"title,omitempty"`
	Schema  json.RawMessage `json:"schema,omitempty"`
	Command string          `json:"command,omitempty"`
}

// finding is a call with its result.
type finding struct {
	input
	tool   string
	status event.CallStatus
	// lines are its output, less the remarks in square brackets that end it.
	lines []string
	// partial says that such a remark told of more.
	partial bool
}

func (f finding) ok() bool { return f.status == event.CallCompleted }

func readScene(req steerway.Request) *scene {
	s := &scene{tools: req.Tools, child: strings.Contains(req.Session, "~")}
	if len(req.History) > 0 {
		s.turn = req.History[len(req.History)-1].Turn
	}
	inputs := map[string]json.RawMessage{}
	for _, entry := range req.History {
		switch entry.Role {
		case event.UserRole:
			s.hear(entry)
		case event.AssistantRole:
			if entry.Turn == s.turn {
				s.cut = entry.Cut
			}
			if entry.Cut == "" {
				s.introduced, s.unread, s.setbacks, s.late = true, nil, nil, nil
				s.concluded = len(entry.Calls) == 0
			}
			for _, call := range entry.Calls {
				inputs[call.ID] = call.Input
			}
		case event.ToolRole:
			s.learn(entry, inputs[entry.Call])
		case event.NoticeRole:
			if entry.Turn == 0 {
				s.introduced, s.forgotten = true, toolsUsed(entry.Text)
				if s.edits != nil && slices.Contains(s.forgotten, resetTool) {
					s.edits.prepared = true
				}
			} else if s.detached > 0 && entry.Turn == s.turn && entry.Call != "" {
				s.late = append(s.late, entry.Text)
				if s.edits != nil {
					s.edits.checked = nil
				}
			}
		}
	}
	return s
}

func (s *scene) hear(message event.Entry) {
	s.concluded = false
	s.followEdits(message)
	// One that a compaction kept has no turn, and was answered before.
	if message.Turn != 0 && message.Turn == s.turn {
		s.unread = append(s.unread, message)
	}
	if message.Mode != event.Inject && (s.orders == 0 || !saysContinue(message.Text)) {
		s.order, s.findings, s.forgotten = message, nil, nil
		s.orders++
	}
}

var remark = regexp.MustCompile(`(?:^|\n\n)\[[A-Z][^\n]*\.\]$`)

func (s *scene) learn(result event.Entry, arguments json.RawMessage) {
	f := finding{tool: result.Tool, status: result.Status}
	// A call that a stop cut short is made again if the task is taken up.
	if result.Turn != s.turn && !f.ok() && f.status != event.CallFailed {
		return
	}
	if words := f.setback(); words != "" {
		s.setbacks = append(s.setbacks, words)
	}
	if f.status == event.CallRunning {
		s.detached++
	}
	// Arguments of another shape come from another model's call.
	if json.Unmarshal(arguments, &f.input) != nil {
		return
	}
	text := result.Text
	for remark.MatchString(text) {
		// Other remarks count what was left out on purpose, such as ignored files.
		f.partial = f.partial || strings.Contains(strings.ToLower(remark.FindString(text)), "cut")
		text = remark.ReplaceAllString(text, "")
	}
	for line := range strings.Lines(text) {
		f.lines = append(f.lines, strings.TrimRight(line, "\r\n"))
	}
	s.findings = append(s.findings, f)
	if s.edits != nil {
		s.edits.learn(f)
	}
	if f.ok() && f.tool == listTool && f.Path == "." {
		s.known = f.lines
	}
}

func (s *scene) has(tool string) bool {
	return slices.ContainsFunc(s.tools, func(spec steerway.ToolSpec) bool { return spec.Name == tool })
}

func (s *scene) tried(tool string) bool {
	return slices.Contains(s.forgotten, tool) || slices.ContainsFunc(s.findings, func(f finding) bool { return f.tool == tool })
}

// touring says that the order is the session's first, which gets the long plan.
func (s *scene) touring() bool { return s.orders <= 1 }

// redirects says that a message is a steer that found work under way.
func redirects(message event.Entry) bool { return message.Mode == event.Steer && message.Step > 1 }
