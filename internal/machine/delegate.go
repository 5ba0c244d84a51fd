package machine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/history"
)

// TaskID names the message that opens a subagent's session.
const TaskID = "task"

// Delegate hands a running call's work to a new child session. The call gets
// its result when that session has nothing more to do.
type Delegate struct {
	Fence
	Step int
	Call string
	Task string
	// Agent is the parent's if empty.
	Agent   string
	MaxText int
}

func (cmd Delegate) decide(d *decision, s *State) (None, error) {
	if c := s.Turn.call(cmd.Call); c != nil && c.Phase == delegated {
		_, err := d.checkFence(s, cmd.Fence)
		return None{}, err
	}
	c, err := d.suspendable(s, cmd.Fence, cmd.Step, cmd.Call)
	if err != nil {
		return None{}, err
	}
	task := &Draft{ID: TaskID, Mode: event.Followup, Content: event.Content{Text: cmd.Task}}
	if err := checkContent(task.Content, cmd.MaxText); err != nil {
		return None{}, err
	}
	agent := cmp.Or(cmd.Agent, s.Settings.Agent)
	if _, known := d.Policy(agent); !known {
		return None{}, event.ErrInvalid.Errorf("there is no agent %.140q; leave agent out to use your own kind", agent)
	}
	if limit := d.policy(s).MaxDepth; strings.Count(s.ID, "~") >= limit {
		return None{}, event.ErrTooLarge.Errorf("delegations may nest %d deep; do this task yourself", limit)
	}
	if d.stopInstead(s, c) {
		return None{}, nil
	}

	child := d.Session(fmt.Sprintf("%s~%d", s.ID, s.Children+1))
	label := preview(cmd.Task)
	d.emit(s, &event.CallDelegated{Call: c.ID, Session: child.ID, Label: label})
	settings := s.Settings
	settings.Agent, settings.Title = agent, label
	d.emit(child, &event.SessionCreated{Parent: s.ID, Call: c.ID, Settings: settings})
	for _, above := range d.ancestors(child) {
		d.put(above, descendantKey(child.Log), []byte(child.ID))
	}
	d.setPaused(child, s.Paused)
	if reason := d.approvalReason(s, c); reason != "" {
		task.Text += "\n\n" + fmt.Sprintf(approvedTaskNotice, reason)
	}
	d.admit(child, task, "")
	d.inheritLate(s)
	d.inherit(child)
	return None{}, nil
}

// endDelegation gives the parent its result once a child has no open turn and
// will start none.
func (d *decision) endDelegation(child *State) {
	if child.Parent == "" || child.Paused {
		return
	}
	parent := d.Session(child.Parent)
	c := parent.Turn.delegationTo(child.ID)
	if c == nil {
		return
	}
	// Nothing could stop a closed session's background work, so it ends first.
	if d.stopBackground(child); len(child.Background) > 0 {
		return
	}
	last := d.endedTurn(child, child.Turns)
	r := result{began: true, output: history.Clip(d.report(child), MaxOutput) + d.unanswered(child)}
	r.calls, r.usage = d.delegatedWork(child)
	switch {
	case child.Closed:
		r.status = cmp.Or(cancelledIfAsked(c), event.CallInterrupted)
	case child.Turns == 0, child.Turns == 1 && last.Outcome == event.Completed && !child.LastEndLeftWork: // it took no step
		r.status, r.why = event.CallCancelled, whyTaskWithdrawn
	case last.Outcome == event.Completed:
		r.status = event.CallCompleted
	case last.Outcome == event.Interrupted:
		r.status = event.CallInterrupted
	default:
		r.status, r.why = event.CallFailed, whyChildFailed(last)
	}
	d.close(child)
	r.cancelled = slices.Clone(child.ForLead.Cancelled)
	if ended := child.ForLead.Background; len(ended) > 0 {
		r.calls, r.output = append(r.calls, ended...), r.output+"\n\n"+fmt.Sprintf(backgroundEndedNotice, listCalls(ended, ""))
	}
	var omitted bool
	if r.remarks, omitted = d.remarks(child); omitted {
		r.output += "\n\n" + remarksOmittedNotice
	}
	d.finish(parent, c, r)
}

// report joins the answers of all of a child's turns, so that the answer to a later
// message does not replace that to the task.
func (d *decision) report(child *State) string {
	var answers []string
	for n := 1; n <= child.Turns; n++ {
		if text, _ := d.text(child, d.endedTurn(child, n).Replies); text != "" {
			answers = append(answers, text)
		}
	}
	return strings.Join(answers, "\n\n")
}

// closeDelegation closes the subagent of a call, if it has one.
func (d *decision) closeDelegation(c *Call) {
	if c.Phase == delegated {
		d.close(d.Session(c.Child))
	}
}

// delegatedWork returns the calls and the usage of all of a child's turns.
func (d *decision) delegatedWork(child *State) (calls []event.CallReport, usage event.Usage) {
	for n := 1; n <= child.Turns; n++ {
		turn := d.turnSoFar(child, n)
		calls, usage = append(calls, turn.Calls...), Sum(usage, turn.Usage)
	}
	return calls, usage
}

func (t *Turn) delegationTo(child string) *Call {
	if t == nil {
		return nil
	}
	for _, c := range t.open() {
		if c.Child == child {
			return c
		}
	}
	return nil
}

// ancestors returns a session's parent, its parent, and so on.
func (d *decision) ancestors(s *State) []*State {
	var ancestors []*State
	for s.Parent != "" {
		s = d.Session(s.Parent)
		ancestors = append(ancestors, s)
	}
	return ancestors
}

// subtree returns a session and the descendants that still work for it.
func (d *decision) subtree(s *State) []*State { return subtreeIn(d.Session, s) }

func subtreeIn(find func(id string) *State, s *State) []*State {
	members := []*State{s}
	if s.Turn == nil {
		return members
	}
	for _, c := range s.Turn.open() {
		if c.Phase == delegated {
			members = append(members, subtreeIn(find, find(c.Child))...)
		}
	}
	return members
}

// IsChildID reports whether id is that of a subagent's session.
func IsChildID(id string) bool { return strings.Contains(id, "~") }
