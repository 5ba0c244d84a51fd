package machine

import (
	"cmp"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/steerway/steerway/event"
)

const (
	maxTitle        = 1 << 10
	maxInstructions = 64 << 10
	maxWorkspace    = 4 << 10
	maxMetadata     = 16 << 10
)

// Configure creates a session, or merges settings into it. With a Conversation it only creates one.
type Configure struct {
	event.SettingsEdit
	Conversation *Conversation
}

func (Configure) creates() {}

func (c Configure) decide(d *decision, s *State) (event.Session, error) {
	if s.Seq == 0 && IsChildID(s.ID) {
		return event.Session{}, event.ErrNotFound.Errorf(`there is no session %q; only a delegation makes one with a "~" in its id`, s.ID)
	}
	policy, known := d.Policy(c.Agent)
	if !known {
		return event.Session{}, event.ErrInvalid.Errorf("there is no agent %.140q; name a configured one, or none for the default", c.Agent)
	}
	settings := merge(s.Settings, c.SettingsEdit)
	// The calls of one agent must not run under the gate and approvals of another.
	if s.Turn != nil && settings.Agent != s.Settings.Agent {
		return event.Session{}, event.ErrInvalid.Errorf("the agent cannot change while turn %d is open; wait for it, or stop it", s.Turn.Number)
	}
	// Its own would replace the rules that it has from above, and its lead would not know.
	if s.Parent != "" && settings.Instructions != s.Settings.Instructions {
		return event.Session{}, event.ErrInvalid.Errorf("a subagent has the instructions of its root session; change those, or send %q a steer", s.ID)
	}
	if s.Parent != "" && settings.Tenant != s.Settings.Tenant {
		return event.Session{}, event.ErrInvalid.Errorf("a subagent has the tenant of its root session; change that")
	}
	if s.Seq == 0 && c.Tenant == nil {
		settings.Tenant = c.Creator
	}
	if err := checkSettings(settings); err != nil {
		return event.Session{}, err
	}
	if c.Conversation != nil {
		settings.Agent = policy.Agent
		return d.start(s, settings, c.Conversation)
	}
	if settings.Instructions != s.Settings.Instructions || settings.Tenant != s.Settings.Tenant {
		for _, sub := range d.subagents(s) {
			d.emit(sub, &event.SessionUpdated{Settings: merge(sub.Settings, event.SettingsEdit{Instructions: &settings.Instructions, Tenant: &settings.Tenant})})
		}
	}
	created := d.create(s, settings)
	if !created && !reflect.DeepEqual(settings, s.Settings) {
		d.emit(s, &event.SessionUpdated{Settings: settings})
	}
	view := d.describe(s)
	view.Created = created
	return view, nil
}

// create makes the session unless it exists.
func (d *decision) create(s *State, settings event.Settings) (created bool) {
	if s.Seq > 0 {
		return false
	}
	policy, _ := d.Policy(settings.Agent)
	settings.Agent = policy.Agent
	d.emit(s, &event.SessionCreated{Settings: settings})
	return true
}

func merge(old event.Settings, update event.SettingsEdit) event.Settings {
	metadata := map[string]string{}
	maps.Copy(metadata, old.Metadata)
	maps.Copy(metadata, update.Metadata)
	maps.DeleteFunc(metadata, func(_, value string) bool { return value == "" })
	if len(metadata) == 0 {
		metadata = nil
	}
	return event.Settings{
		Agent:        cmp.Or(update.Agent, old.Agent),
		Title:        *cmp.Or(update.Title, &old.Title),
		Metadata:     metadata,
		Instructions: *cmp.Or(update.Instructions, &old.Instructions),
		Workspace:    *cmp.Or(update.Workspace, &old.Workspace),
		Tenant:       strings.TrimSpace(*cmp.Or(update.Tenant, &old.Tenant)),
	}
}

func checkSettings(settings event.Settings) error {
	var metadata strings.Builder
	for key, value := range settings.Metadata {
		metadata.WriteString(key + "=" + value + "\n")
	}
	for _, field := range []struct {
		name, text string
		limit      int
	}{
		{"title", settings.Title, maxTitle},
		{"metadata", metadata.String(), maxMetadata},
		{"instructions", settings.Instructions, maxInstructions},
		{"workspace", settings.Workspace, maxWorkspace},
	} {
		if len(field.text) > field.limit {
			return event.ErrTooLarge.Errorf("%s has %d bytes; the limit is %d", field.name, len(field.text), field.limit)
		}
		if !utf8.ValidString(field.text) {
			return event.ErrInvalid.Errorf("%s is not UTF-8", field.name)
		}
	}
	return CheckTenant(settings.Tenant)
}

// CheckTenant refuses a name that no tenant can have.
func CheckTenant(tenant string) error { return checkName("tenant", tenant) }

// Close stops a session for good, ahead of its Delete. For a child that cancels
// the delegation that it serves.
type Close struct{}

func (Close) decide(d *decision, s *State) (None, error) {
	if s.Parent != "" && !s.Closed {
		parent := d.Session(s.Parent)
		d.cancel(parent, parent.Turn.delegationTo(s.ID))
	}
	d.close(s)
	return None{}, nil
}

func (d *decision) close(s *State) {
	if s.Closed {
		return
	}
	d.emit(s, &event.SessionClosed{})
	d.dropAside(s, event.MessageCancelled, "")
	d.passResultsUp(s)
	d.cancelPending(s, s.Inbox.all())
	d.stopBackground(s)
	d.beginEnding(s, event.Interrupted, "")
	d.setPaused(s, false)
}

// Delete erases a session and its descendants. It waits for a Close to have
// ended their work.
type Delete struct{}

func (Delete) decide(d *decision, s *State) (None, error) {
	if !s.Closed {
		return None{}, event.ErrNotFound.Errorf("session %q was deleted, and another has its id", s.ID)
	}
	if s.Turn != nil || len(s.Background) > 0 || s.Lease != nil && s.Lease.ForRewind {
		return None{}, ErrNotYet
	}
	if s.Parent != "" { // its ancestors would otherwise list them for ever
		for _, call := range slices.Clone(s.Deferred) {
			d.dropDeferred(call, d.cancelledNotice(call))
		}
	}
	d.change(s).Delete = true
	return None{}, nil
}

// GetSession describes a session.
type GetSession struct {
	// InboxText, unless nil, bounds the bytes of pending text that are read.
	InboxText *int
}

func (q GetSession) decide(d *decision, s *State) (event.Session, error) {
	return d.describeWithin(s, *cmp.Or(q.InboxText, new(math.MaxInt))), nil
}

// describe answers a change. It abridges the inbox, so that the change stays cheap.
func (d *decision) describe(s *State) event.Session { return d.describeWithin(s, event.AbridgedInbox) }

func (d *decision) describeWithin(s *State, inboxText int) event.Session {
	d.settle()
	view := event.Session{
		Overview: s.Overview(),
		Metadata: maps.Clone(s.Settings.Metadata), Instructions: s.Settings.Instructions, Workspace: s.Settings.Workspace, Tenant: s.Settings.Tenant,
		Parent: s.Parent, Closed: s.Closed, Needs: d.needs(s), Compacting: s.Context.Compacting || !s.Context.Requested.IsZero(),
		TurnOpen: s.Turn != nil, TurnSeq: s.TurnSeq, ForkOf: s.ForkOf, Rewinding: s.Rewind != nil, Rewound: slices.Clone(s.Rewound),
		Inbox: []event.Receipt{}, Questions: []event.Question{}, Delegations: []event.Delegation{},
	}
	abridged := func(id string, bytes int) (receipt event.Receipt) { // a pending message always has one
		if bytes <= inboxText {
			receipt, _ = d.receipt(s, id)
			inboxText -= bytes
		} else {
			receipt, _, _ = d.locate(s, id)
			receipt.TextLeftOut = bytes
			d.completeOrigin(&receipt)
		}
		return receipt
	}
	for _, m := range s.Inbox.all() {
		view.Inbox = append(view.Inbox, abridged(m.ID, m.Bytes))
	}
	if s.Aside != nil {
		view.Aside = new(abridged(s.Aside.ID, s.Aside.Bytes))
	}
	for _, q := range s.Questions {
		question := eventAs[*event.QuestionOpened](d, s, q.Seq).Question
		question.Input, question.Schema, question.Opened = slices.Clone(question.Input), slices.Clone(question.Schema), q.Opened
		for _, steer := range d.waitingSteers(s, question) {
			question.Steers = append(question.Steers, steer.WaitingSteer)
		}
		view.Questions = append(view.Questions, question)
	}
	for _, work := range s.Background {
		view.Background = append(view.Background, event.BackgroundCall{
			ID: work.ID, Tool: work.Tool, Input: slices.Clone(d.storedCallAt(s, work.Reply, work.ID).Input), Started: work.Started, Stopping: !work.Stopping.IsZero(),
		})
	}
	for _, call := range s.Deferred {
		view.Deferred = append(view.Deferred, eventAs[*event.DeferralOpened](d, s, call.Seq).DeferredCall)
	}
	for _, standing := range s.Approvals {
		approval := eventAs[*event.ApprovalGranted](d, s, standing.Seq).Approval
		approval.Input = slices.Clone(approval.Input)
		view.Approvals = append(view.Approvals, approval)
	}
	if t := s.Turn; t != nil {
		// They begin side by side, so the order of their starts is by chance.
		for _, delegation := range slices.SortedFunc(slices.Values(t.Delegations), func(a, b Delegation) int { return a.Report - b.Report }) {
			line := t.Report[delegation.Report]
			view.Delegations = append(view.Delegations, event.Delegation{ID: line.ID, Session: line.Session, Label: delegation.Label, Status: line.Status})
		}
	}
	return view
}

// Position is how far a log reaches.
type Position struct{ Log, Seq int64 }

// GetPosition finds the end of a session's log.
type GetPosition struct{}

func (GetPosition) decide(_ *decision, s *State) (Position, error) {
	return Position{Log: s.Log, Seq: s.Seq}, nil
}

// GetTurn describes a turn, open or ended.
type GetTurn struct{ Number int }

func (q GetTurn) decide(d *decision, s *State) (event.Turn, error) {
	if q.Number < 1 || q.Number > s.Turns {
		return event.Turn{}, event.ErrNotFound.Errorf("session %q has no turn %d; it has had %d", s.ID, q.Number, s.Turns)
	}
	r := d.turnSoFar(s, q.Number)
	text, last := d.text(s, r.Replies)
	return event.Turn{
		Turn: q.Number, Outcome: r.Outcome, Reason: r.Reason, Text: text, Last: last, Output: d.output(s, r.Replies),
		Calls: orEmpty(d.withResolutions(s, r.Calls)), Usage: r.Usage,
	}, nil
}

// endedTurn returns the record of an ended turn, and an empty one for the open turn.
func (d *decision) endedTurn(s *State, number int) turnRecord {
	if s.Turn != nil && s.Turn.Number == number {
		return turnRecord{}
	}
	r, _ := record[turnRecord](d, s, turnKey(number))
	return r
}

// turnEnd is like endedTurn, but spares the reading of a long turn's calls.
func (d *decision) turnEnd(s *State, number int) turnEnd {
	if s.LastEnd.Outcome != "" && number == s.Turns-min(s.OpenTurn(), 1) {
		return s.LastEnd
	}
	return d.endedTurn(s, number).turnEnd
}

// turnSoFar is like endedTurn, but gives the open turn as it stands, with the work of
// its running subagents.
func (d *decision) turnSoFar(s *State, number int) turnRecord {
	t := s.Turn
	if t == nil || t.Number != number {
		return d.endedTurn(s, number)
	}
	r := turnRecord{Replies: t.Replies, Calls: slices.Clone(t.Report), Usage: t.Usage}
	for _, c := range t.open() {
		if c.Phase == delegated {
			calls, usage := d.delegatedWork(d.Session(c.Child))
			r.Calls[c.Report].Calls, r.Usage = calls, Sum(r.Usage, usage)
		}
	}
	return r
}

func cloneReports(calls []event.CallReport) []event.CallReport {
	calls = slices.Clone(calls)
	for i := range calls {
		calls[i].Calls, calls[i].Cancelled = cloneReports(calls[i].Calls), slices.Clone(calls[i].Cancelled)
		calls[i].Survivors = slices.Clone(calls[i].Survivors)
	}
	return calls
}

// orEmpty makes a list that is [] in JSON, never null.
func orEmpty[T any](list []T) []T { return append([]T{}, list...) }
