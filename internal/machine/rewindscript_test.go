package machine_test

import (
	"encoding/json"
	"strings"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/machine"
)

// goBack plays the commands of rewinds, forks, imports and side questions.
func (p *player) goBack(w words, s *session) (string, error) {
	id := w.session
	switch w.arg(0) {
	case "rewind":
		r := event.Rewind{ID: w.arg(1), Before: w.options["before"], DryRun: w.options["dry_run"] == "yes", OnlyOf: w.options["only_of"]}
		if m := w.options["message"]; m != "" {
			r.Message = &event.Message{ID: m, Text: m}
		}
		report, err := p.rewind(id, r)
		if report == nil {
			return "", err
		}
		return describeRewind(*report), err
	case "undo":
		return "", p.finishRewind(id)
	case "rewound":
		report, err := decide(p.world, id, machine.GetRewind{ID: w.arg(1)})
		return describeRewind(report), err
	case "fork":
		made, err := p.fork(id, event.Fork{ID: w.arg(1), Before: w.options["before"]})
		return line(made.Status, when(!made.Created, "(repeat)")), err
	case "import":
		conversation, err := machine.NewImport(entriesOf(w.args[1:]), limits)
		if err != nil {
			return "", err
		}
		made, err := decide(p.world, id, machine.Configure{Conversation: conversation})
		return line(made.Status, when(!made.Created, "(repeat)")), err
	case "aside":
		job, err := p.askAside(id, event.Message{ID: w.arg(1), Text: w.arg(1)})
		return line(describeReceipt(job.Receipt), job.Notice), err
	case "reclaim":
		return silent(decide(p.world, id, machine.Expire{Owner: "node", Seq: s.state.Seq - int64(w.number("behind")), LostAside: w.arg(1) == "lost"}))
	case "aside-answer":
		return silent(decide(p.world, id, machine.EndAside{AsideRef: machine.AsideRef{Log: s.state.Log, ID: w.arg(1)}, Answer: w.options["text"]}))
	}
	return p.leadLoop(w, s)
}

// entriesOf reads "role:text", "call:id" for a reply that makes a call, and "result:id".
func entriesOf(args []string) (entries []event.Entry) {
	for _, arg := range args {
		kind, text, _ := strings.Cut(arg, ":")
		e := event.Entry{Role: event.Role(kind), Content: event.Content{Text: text}}
		switch kind {
		case "user":
			e.Message = text
		case "call":
			e = event.Entry{Role: event.AssistantRole, Calls: []event.Call{{ID: text, Tool: "tool"}}}
		case "result":
			e.Role, e.Call, e.Text = event.ToolRole, text, "output"
		}
		entries = append(entries, e)
	}
	return entries
}

// leadLoop plays the commands by which a loop decides for itself what its turn does.
func (p *player) leadLoop(w words, s *session) (string, error) {
	id := w.session
	switch w.arg(0) {
	case "end":
		over, err := decide(p.world, id, machine.End{Fence: s.fence, Output: json.RawMessage(w.options["output"])})
		return when(!over.IsOver(), "the turn goes on"), err
	case "continue":
		return silent(decide(p.world, id, machine.Continue{Fence: s.fence, Step: s.step, Notice: w.options["notice"]}))
	case "effect":
		name, kind, _ := strings.Cut(w.arg(1), ":")
		effect, _, _ := strings.Cut(kind, "+")
		proposed, err := decide(p.world, id, machine.ProposeEffect{Fence: s.fence, Call: event.Call{
			ID: name, Tool: "tool", Effect: event.Effect(effect), Approval: strings.Contains(kind, "+approval"),
		}})
		return line(proposed.ID, when(!proposed.IsOpen, "has its result")), err
	case "turn-output":
		turn, err := decide(p.world, id, machine.GetTurn{Number: s.state.Turns})
		return string(turn.Output), err
	}
	p.t.Fatalf("%q is not a command", w.arg(0))
	return "", nil
}

func describeRewind(r event.RewindReport) string {
	return line("stands:", describeCalls(r.Stands), when(len(r.Held) > 0, "held: %v", r.Held))
}

func describeCalls(calls []event.CallReport) string {
	var lines []string
	for _, c := range calls {
		lines = append(lines, line(c.ID, c.Status, when(c.Check, "check"), when(len(c.Calls) > 0, "%s", describeCalls(c.Calls))))
	}
	return "(" + strings.Join(lines, ", ") + ")"
}
