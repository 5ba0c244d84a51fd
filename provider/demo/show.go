package demo

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/steerway/steerway/event"
)

const (
	delegateTool = "delegate"
	formTool     = "request_user_input"
	commandTool  = "run_command"

	// The command means the same to every shell, and changes nothing.
	command    = "echo Hello from Steerway"
	childTask  = `Look through this workspace, and report any "TODO".`
	formSchema = `{"type":"object","properties":{` +
		`"name":{"type":"string","title":"Your name"},` +
		`"colour":{"type":"string","title":"A colour","enum":["red","green","blue"]},` +
		`"again":{"type":"boolean","title":"Would you do this again?"}},"required":["name"]}`

	invitation = "Send `subagent`, `form` or `command` to see one of those, or `tour` for all three."
)

var subagentName = regexp.MustCompile(`(?i)^(sub-?agents?|delegat(e|ion))$`)

// shows play only on request, since two of them wait for a person.
var shows = []struct {
	name *regexp.Regexp
	stage
}{
	{regexp.MustCompile(`(?i)^tour$|` + subagentName.String()), stage{delegateTool, showSubagent}},
	{regexp.MustCompile(`(?i)^(tour|forms?)$`), stage{formTool, showForm}},
	{regexp.MustCompile(`(?i)^(tour|commands?)$`), stage{commandTool, showCommand}},
}

// asking matches the words that may stand around the names of shows.
var asking = regexp.MustCompile(`(?i)^(a|an|the|one|another|and|then|also|too|now|again|instead|please|ok|okay|` +
	`i|me|us|you|can|could|want|to|let['’]?s|do|give|run|see|show|start|take|try|use|harmless|gated|make|ten|10|scratch|files|with|through|via)?$`)

// subjects returns the words of a message that may name shows.
func subjects(message string) []string {
	return slices.DeleteFunc(tokens(wanted(message)), asking.MatchString)
}

// requested returns the shows that the order asks for. An order with any other
// subject, such as "fix the login form", asks for none. A subagent plays none.
func (s *scene) requested() (stages []stage) {
	if s.child {
		return nil
	}
	words := subjects(s.order.Text)
	others := slices.Clone(words)
	for _, show := range shows {
		if slices.ContainsFunc(words, show.name.MatchString) {
			stages = append(stages, show.stage)
			others = slices.DeleteFunc(others, show.name.MatchString)
		}
	}
	if len(others) > 0 {
		return nil
	}
	return stages
}

func showSubagent(*scene) (string, any) {
	return "I am handing a small job to a **subagent**. It has a session of its own, which you can watch, steer or cancel while I wait.",
		input{Task: childTask}
}

func showForm(*scene) (string, any) {
	return "Here is a **form**. My turn is parked until you fill it in or dismiss it, even across a restart.",
		input{Title: "Tell the demo about yourself", Schema: json.RawMessage(formSchema)}
}

func showCommand(*scene) (string, any) {
	return "I am about to run a harmless **command**, " + code(command) + ". Commands cannot be undone, so this one is gated: " +
			"steer me before I finish these words, and it is skipped, so that I read your message first. " +
			"Otherwise it waits for your approval, unless that was waived.",
		input{Command: command}
}

// setback words a result that a person's action brought about, and no other.
func (f finding) setback() string {
	switch {
	case f.status == event.CallSkipped:
		return fmt.Sprintf("**Skipped.** My %s call never started, because you spoke first.", code(f.tool))
	case f.status == event.CallDenied:
		return fmt.Sprintf("**Denied.** You refused my %s call, so it did not run, and I will not ask again.", code(f.tool))
	case f.status == event.CallCancelled && f.tool == formTool:
		return "**Dismissed.** You closed the form, so I go on without its values."
	case f.status == event.CallCancelled:
		return fmt.Sprintf("**Cancelled.** You ended my %s call, so I go on without it.", code(f.tool))
	case f.status == event.CallRunning:
		return fmt.Sprintf("**Still running.** Your message was urgent, so my %s call goes on in the background.", code(f.tool))
	}
	return ""
}

func (f finding) describeShow() string {
	lead := map[string]string{delegateTool: "The subagent reported", formTool: "You filled in", commandTool: "The command printed"}[f.tool]
	if lead == "" {
		lead = code(f.tool) + " gave"
	}
	said := strings.ReplaceAll(strings.Join(f.lines, " "), "`", "")
	return lead + " " + code(strings.TrimSuffix(said, ".")) + "." // a subagent's sentence has its own full stop
}
