package machine_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/machine"
)

var update = flag.Bool("update", false, "rewrite the scripts' output; read the diff as a change of behaviour")

// TestScripts plays testdata/*.txt. A line "== title" starts an empty session, a
// line at the margin is a command (several, with ";"), and the indented lines
// under it are the events and the answer that it gave. A "given" line shows none.
func TestScripts(t *testing.T) {
	files, _ := filepath.Glob("testdata/*.txt")
	if len(files) == 0 {
		t.Fatal("there are no scripts")
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			want, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			got := play(t, string(want))
			if *update {
				if err := os.WriteFile(file, []byte(got), 0o644); err != nil {
					t.Fatal(err)
				}
			} else if diff := gocmp.Diff(string(want), got); diff != "" {
				t.Errorf("-script +machine:\n%s", diff)
			}
		})
	}
}

func play(t *testing.T, script string) string {
	var out strings.Builder
	var p *player
	for line := range strings.Lines(script) {
		if strings.HasPrefix(line, " ") {
			continue
		}
		out.WriteString(line)
		switch line = strings.TrimSpace(line); {
		case strings.HasPrefix(line, "=="):
			p = &player{world: newWorld(), t: t}
		case line != "" && line[0] != '#':
			commands, quiet := strings.CutPrefix(line, "given ")
			for command := range strings.SplitSeq(commands, ";") {
				shown, err := p.run(command)
				if quiet && err != nil {
					t.Fatalf("%s: %v", command, err)
				}
				if !quiet {
					out.WriteString(shown)
				}
			}
			checkInvariants(t, p.world)
		}
	}
	return out.String()
}

type player struct {
	*world
	t        *testing.T
	verdicts map[string]machine.Verdict
	judging  []machine.Candidate
	// seen is the seq at which the person who answers last looked at the session.
	seen int64
}

// words are a command's: "@child" names the session, key=value are options.
type words struct {
	session string
	args    []string
	options map[string]string
}

func (w words) arg(i int) string {
	if i < len(w.args) {
		return w.args[i]
	}
	return ""
}

func (w words) number(key string) int {
	n, _ := strconv.Atoi(w.options[key])
	return n
}

func (w words) flag(key string) *bool {
	if value, given := w.options[key]; given {
		return new(value == "yes")
	}
	return nil
}

func (w words) seconds(key string) *float64 {
	if _, given := w.options[key]; given {
		return new(float64(w.number(key)))
	}
	return nil
}

func (w words) text(key string) *string {
	if value, given := w.options[key]; given {
		return &value
	}
	return nil
}

// parts describes a part of a file of 10 bytes, which was read or written.
func (w words) parts() []machine.FilePart {
	digest := cmp.Or(w.options["read"], w.options["wrote"])
	if digest == "" {
		return nil
	}
	return []machine.FilePart{{
		Path: "file", Digest: digest, Size: 10, Written: w.options["wrote"] != "",
		ByteRange: event.ByteRange{From: int64(w.number("from")), To: int64(cmp.Or(w.number("to"), 10))},
	}}
}

func (p *player) run(command string) (string, error) {
	w := words{session: root, options: map[string]string{}}
	for word := range strings.FieldsSeq(command) {
		if key, value, isOption := strings.Cut(word, "="); isOption {
			w.options[key] = value
		} else if word[0] == '@' {
			w.session = word[1:]
		} else {
			w.args = append(w.args, word)
		}
	}
	before := len(p.order)
	answer, err := p.do(w)
	var out strings.Builder
	for _, e := range p.order[before:] {
		fmt.Fprintf(&out, "    %s\n", describe(e))
	}
	if refusal, ok := errors.AsType[*event.Error](err); ok {
		answer = "refused: " + string(refusal.Code)
		if refusal.Receipt != nil {
			answer += ", " + describeReceipt(*refusal.Receipt)
		}
	} else if err != nil {
		answer = err.Error()
	}
	for line := range strings.Lines(answer) {
		fmt.Fprintf(&out, "    -> %s\n", strings.TrimSpace(line))
	}
	return out.String(), err
}

func silent[R any](_ R, err error) (string, error) { return "", err }

func receipt(r event.Receipt, err error) (string, error) { return describeReceipt(r), err }

func (p *player) do(w words) (string, error) {
	id, s, urgent := w.session, p.session(w.session), w.options["urgent"] == "yes"
	switch w.arg(0) {
	case "send":
		return receipt(p.send(id, event.Message{
			ID: w.arg(1), Mode: event.Mode(w.arg(2)), Text: cmp.Or(w.options["text"], w.arg(1)),
			Urgent: urgent, Turn: w.number("turn"), Sender: w.options["sender"],
			Delay: float64(w.number("delay")), Debounce: float64(w.number("debounce")),
		}))
	case "result":
		key := fmt.Sprintf("%016x-%s", p.session(cmp.Or(w.options["of"], id)).state.Log, w.arg(1))
		return receipt(decide(p.world, id, machine.Complete{Result: event.Result{Key: key, Output: w.arg(2), Status: event.CallStatus(w.options["status"]), Sender: "bank"}}))
	case "retry":
		return silent(decide(p.world, id, machine.Retry{ID: w.arg(1)}))
	case "calls":
		turn, err := decide(p.world, id, machine.GetTurn{Number: w.number("turn")})
		return asJSON(turn.Calls), err
	case "overview":
		o := s.state.Overview()
		return line(o.Status, o.Outcome, when(o.Held > 0, "%d held", o.Held), when(o.Attention, "attention"), when(!s.state.WakeAt().IsZero(), "wakes in %v", s.state.WakeAt().Sub(p.now))), nil
	case "edit":
		return receipt(decide(p.world, id, machine.Edit{ID: w.arg(1), MaxText: 100, Edit: event.Edit{
			Text: w.text("text"), Mode: event.Mode(w.options["mode"]), Held: w.flag("held"), Urgent: w.flag("urgent"), Before: w.text("before"),
			Sender: w.options["sender"], Delay: w.seconds("delay"), Seen: p.seen,
		}}))
	case "cancel":
		return receipt(decide(p.world, id, machine.Cancel{ID: w.arg(1)}))
	case "receipt":
		return receipt(decide(p.world, id, machine.GetReceipt{ID: w.arg(1)}))
	case "stop":
		stop := event.Stop{ID: w.arg(1), Turn: w.number("turn"), Clear: w.options["clear"] == "yes"}
		if m := w.options["message"]; m != "" {
			stop.Message = &event.Message{ID: m, Text: m}
		}
		return silent(p.stop(id, stop))
	case "report":
		report, err := decide(p.world, id, machine.GetReport{Stopped: machine.Stopped{ID: w.arg(1)}})
		report.Message = nil
		return asJSON(report), err
	case "pause":
		return silent(decide(p.world, id, machine.Pause{}))
	case "resume":
		return silent(decide(p.world, id, machine.Resume{}))
	case "answer":
		return silent(decide(p.world, id, p.resolve(w)))
	case "compact":
		return silent(decide(p.world, id, machine.RequestCompaction{}))
	case "redact":
		return receipt(decide(p.world, id, machine.Redact{ID: w.arg(1)}))
	case "clear-approvals":
		return silent(decide(p.world, id, machine.ClearApprovals{}))
	case "configure":
		return silent(decide(p.world, id, machine.Configure{SettingsEdit: event.SettingsEdit{Instructions: w.text("instructions"), Workspace: w.text("workspace")}}))
	case "instructions":
		return strconv.Quote(s.state.Settings.Instructions), nil
	case "turn":
		turn, err := decide(p.world, id, machine.GetTurn{Number: s.state.Turns})
		return fmt.Sprintf("text %q last %q", turn.Text, turn.Last), err
	case "waiting":
		view, err := decide(p.world, id, machine.GetSession{})
		return asJSON(view.Questions[0].Steers), err
	case "look":
		p.seen = s.state.Seq
		return "", nil
	case "cancel-call":
		return silent(decide(p.world, id, machine.CancelCall{Call: w.arg(1)}))
	case "crash":
		return silent(decide(p.world, id, machine.Expire{Owner: "node"}))
	case "wait", "pass": // time passes without a Tick where a timer is late
		d, _ := time.ParseDuration(w.arg(1))
		if p.now = p.now.Add(d); w.arg(0) == "pass" {
			return "", nil
		}
		return silent(decide(p.world, id, machine.Tick{Subagents: true}))
	case "policy":
		p.policy.ContinueOnFailure, p.policy.AutoApprove = w.options["on_failure"] == "continue", w.options["auto_approve"] == "yes"
		p.policy.MaxSteps, p.policy.MaxPending = cmp.Or(w.number("steps"), 100), cmp.Or(w.number("pending"), 100)
		if w.options["gate"] == "irreversible" {
			p.policy.Gated = []event.Effect{event.Irreversible, event.Idempotent}
		}
		p.policy.CutOnSteer, p.policy.QuestionTimeout = w.options["cut_on_steer"] != "no", time.Duration(w.number("question_timeout"))*time.Second
		return "", nil
	case "title":
		return strconv.Quote(s.state.Overview().Title), nil
	case "history":
		return describeHistory(s.history()), nil
	}
	return p.work(w, s)
}

func (p *player) resolve(w words) machine.Resolve {
	var asked []string
	for _, e := range p.session(w.session).log {
		if q, ok := e.Body.(*event.QuestionOpened); ok {
			asked = append(asked, q.ID)
		}
	}
	return machine.Resolve{
		ID: asked[cmp.Or(w.number("question"), len(asked))-1], Dismiss: w.arg(1) == "dismiss",
		Answer: event.Answer{
			Approve: w.flag("approve"), Text: w.options["text"], Values: json.RawMessage(w.options["values"]),
			Reason: w.options["reason"], Sender: w.options["sender"], Always: w.options["always"] == "yes", Seen: p.seen,
		},
	}
}

// work plays the commands of a loop.
func (p *player) work(w words, s *session) (string, error) {
	id := w.session
	switch w.arg(0) {
	case "take":
		if !p.take(id) {
			return "", errors.New("nothing to take")
		}
		return "", nil
	case "hooks":
		p.verdicts, p.policy.HasHooks = map[string]machine.Verdict{}, true
		return "", nil
	case "judge":
		for _, c := range p.judging {
			p.verdicts[c.ID] = machine.Verdict{Version: c.Version, Rejected: strings.Contains(w.options["reject"], c.ID), Text: w.text(c.ID)}
		}
		fallthrough
	case "next":
		boundary, err := p.next(id, p.verdicts)
		p.judging = boundary.Judge
		return describeBoundary(boundary), err
	case "reply":
		reply := event.Reply{Text: w.options["text"], Cut: event.Cut(w.options["cut"])}
		for _, call := range w.args[1:] {
			name, kind, _ := strings.Cut(call, ":")
			effect, _, _ := strings.Cut(kind, "+")
			reply.Calls = append(reply.Calls, event.Call{
				ID: name, Tool: "tool", Effect: event.Effect(effect),
				Approval: strings.Contains(kind, "+approval"), Detachable: strings.Contains(kind, "+detachable"),
				ShowsAnswers: strings.Contains(kind, "+shows"), OffersAlways: strings.Contains(kind, "+always"), Input: json.RawMessage(w.options["input"]),
			})
		}
		return silent(decide(p.world, id, machine.Reply{Fence: s.fence, Step: cmp.Or(w.number("step"), s.step), Reply: reply}))
	case "fail":
		return silent(decide(p.world, id, machine.Fail{Fence: s.fence, Step: w.number("step"), Reason: "boom", Text: w.options["text"], Retry: w.arg(1) == "retry", Hook: w.arg(1) == "hook", Overflow: w.arg(1) == "overflow", Refused: event.Refused(w.options["refused"])}))
	case "begin":
		return silent(decide(p.world, id, machine.BeginCall{Fence: s.fence, Step: s.step, Effect: event.Effect(w.arg(1))}))
	case "signal":
		signal := s.state.Signal()
		return line(cmp.Or(signal.Cut, "none"), when(!signal.Deadline.IsZero(), "tick in %v", signal.Deadline.Sub(p.now))), nil
	case "cancel-own":
		return silent(decide(p.world, id, machine.CancelOwnCall{Fence: s.fence, Target: w.arg(1)}))
	case "steer-subagent":
		return silent(decide(p.world, id, machine.SteerSubagent{Fence: s.fence, Call: w.arg(1), Number: 1, Target: w.arg(2), Text: w.options["text"], MaxText: 100}))
	case "summarise":
		return silent(decide(p.world, id, machine.StartCompaction{Fence: s.fence}))
	case "summary":
		return silent(p.endCompaction(id, w.options["text"], w.arg(1) == "retry"))
	case "start":
		started, err := decide(p.world, id, machine.Start{Fence: s.fence, Step: p.stepOf(id, w.arg(1)), Call: w.arg(1)})
		return describeStart(started), err
	case "finish":
		return silent(decide(p.world, id, machine.Finish{Fence: s.fence, Step: p.stepOf(id, w.arg(1)), Call: w.arg(1), Status: event.CallStatus(w.arg(2)), Output: w.options["output"], Parts: w.parts()}))
	case "knows":
		knows, err := decide(p.world, id, machine.KnowsFile{Turn: s.fence.Turn, Step: s.step, Path: "file", Digest: w.arg(1)})
		return fmt.Sprint(knows), err
	case "background":
		return silent(decide(p.world, id, machine.StartBackground{Fence: s.fence, Call: w.arg(1)}))
	case "output":
		return silent(decide(p.world, id, machine.KeepOutput{BackgroundRef: machine.BackgroundRef{Log: s.state.Log, Call: w.arg(1)}, Output: w.arg(2)}))
	case "exit":
		return silent(decide(p.world, id, machine.EndBackground{
			BackgroundRef: machine.BackgroundRef{Log: s.state.Log, Call: w.arg(1)}, Status: event.CallStatus(w.arg(2)), Survivors: strings.Fields(w.options["survivor"]),
		}))
	case "ask":
		return silent(decide(p.world, id, machine.Ask{Fence: s.fence, Step: p.stepOf(id, w.arg(1)), Call: w.arg(1), Answered: w.number("answered"), Text: cmp.Or(w.options["text"], "Which?"), Schema: json.RawMessage(w.options["schema"]), Timeout: float64(w.number("timeout"))}))
	case "defer":
		return silent(decide(p.world, id, machine.Defer{Fence: s.fence, Step: p.stepOf(id, w.arg(1)), Call: w.arg(1), Deferral: event.Deferral{Note: "sent", Timeout: float64(w.number("timeout"))}}))
	case "delegate":
		return silent(decide(p.world, id, machine.Delegate{Fence: s.fence, Step: p.stepOf(id, w.arg(1)), Call: w.arg(1), Task: "task", MaxText: 100}))
	}
	return p.goBack(w, s)
}
