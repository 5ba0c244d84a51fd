package machine_test

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/steerway/steerway/event"
)

// asideAnswer is what the driver's model says to every side question.
const asideAnswer = "said aside"

// rewindBooks is the part of a session's audit that is about rewinds, forks and side questions.
// It works out what a rewind takes back from the message that was named, and never from the
// seqs and lists that the machine stored.
type rewindBooks struct {
	// entered has each message that has entered history, in order.
	entered []*enteredMessage
	// rewinding is the message before which the open rewind goes, and requested that rewind's seq.
	rewinding *enteredMessage
	requested int64
	takenBack []takenBack
	// redacted has the text that stands in for each redacted message.
	redacted map[string]string
	asides   map[string]bool
	// copiedCalls came with a fork or an import.
	copiedCalls []string
}

type enteredMessage struct {
	id string
	// at is its place among the events of all sessions.
	at                int
	seq               int64
	turn              int
	isNotify, rewound bool
}

// takenBack has the seqs of a rewind's message, of its request and of its end.
type takenBack struct{ from, requested, ended int64 }

func (a *audit) findEntered(id string) *enteredMessage {
	if i := slices.IndexFunc(a.entered, func(m *enteredMessage) bool { return m.id == id }); i >= 0 {
		return a.entered[i]
	}
	return nil
}

func (a *audit) isRewound(id string) bool {
	m := a.findEntered(id)
	return m != nil && m.rewound
}

// addRewind comes before addToHistory, which needs to know what is taken back.
func (a *audit) addRewind(at int, e event.Event) {
	switch b := e.Body.(type) {
	case *event.SessionCreated:
		if b.ForkOf != "" {
			a.checkFork(a.tree[b.ForkOf])
		}
	case *event.InboxDelivered:
		a.entered = append(a.entered, &enteredMessage{id: b.ID, at: at, seq: e.Seq, turn: b.Turn, isNotify: b.Mode == event.Notify})
	case *event.HistoryImported:
		if copied := b.Entry; copied.Message != "" {
			hasWords := strings.HasSuffix(copied.Text, `"`) || strings.HasPrefix(copied.Text, "[No result") // and no placeholder
			a.entered = append(a.entered, &enteredMessage{id: copied.Message, at: at, seq: e.Seq, isNotify: copied.Mode == event.Notify && hasWords})
		} else if copied.Role == event.ToolRole {
			a.copiedCalls = append(a.copiedCalls, copied.Call)
		}
	case *event.EffectProposed:
		for id, earlier := range a.calls {
			isSame := strings.HasPrefix(id, fmt.Sprintf("effect.%d.", b.Turn)) && path.Ext(id) == path.Ext(b.Call.ID)
			a.require(!isSame || earlier.ends == 1 && (earlier.starts == 0 || earlier.disowned), "the effect %s was proposed anew, and may have run", id)
		}
	case *event.HistoryRedacted:
		a.redacted[b.ID] = b.Text
	case *event.AsideAsked:
		a.require(!a.asides[b.ID] && !a.seen[b.ID], "the side question %s has an id that was used", b.ID)
		a.asides[b.ID] = true
	case *event.TurnStarted, *event.StepStarted, *event.CallStarted, *event.CompactionFinished:
		a.require(a.rewinding == nil, "%s during a rewind", b.Type())
	case *event.RewindRequested:
		a.require(a.rewinding == nil, "two rewinds are open")
		a.rewinding, a.requested = a.findEntered(b.Before), e.Seq
		a.require(a.rewinding != nil && !a.rewinding.rewound, "a rewind goes before %s, which is not in the conversation", b.Before)
	case *event.RewindFailed:
		a.rewinding = nil
	case *event.HistoryRewound:
		a.require(a.rewinding != nil && a.turn == 0, "a rewind took effect twice, or in an open turn")
		a.checkStands(b.Stands)
		a.takeBack(e.Seq)
	}
}

func (a *audit) takeBack(seq int64) {
	from := a.rewinding.seq
	for _, m := range a.entered {
		m.rewound = m.rewound || m.seq >= from
	}
	for _, e := range a.log[from:] {
		if _, is := e.Body.(*event.CompactionFinished); is {
			a.discarded = append(a.discarded, e.Seq)
		}
	}
	for ref := range a.deferred {
		a.require(a.tree[ref.Session].calls[ref.ID].startedAt < a.rewinding.at, "call %s is still awaited after a rewind", ref.ID)
	}
	a.takenBack = append(a.takenBack, takenBack{from, a.requested, seq})
	a.unanswered = slices.DeleteFunc(a.unanswered, a.isRewound)
	a.rewinding, a.outcome = nil, ""
}

// checkStands demands that a rewind lists each call that began since its message and is no
// read, of subagents too, and no call that never began.
func (a *audit) checkStands(stands []event.CallReport) {
	listed := map[event.MessageRef]bool{}
	var list func(session string, calls []event.CallReport)
	list = func(session string, calls []event.CallReport) {
		for _, line := range calls {
			c := a.tree[session].calls[line.ID]
			a.require(c == nil && slices.Contains(a.copiedCalls, line.ID) || c.starts > 0 && (c.Effect != event.Read || len(line.Calls) > 0), "call %s stands, and has done nothing", line.ID)
			listed[event.MessageRef{Session: session, ID: line.ID}] = true
			list(line.Session, line.Calls)
		}
	}
	list(a.id, stands)
	since := a.log[a.rewinding.seq-1].Time
	for id, other := range a.tree {
		for _, c := range other.calls {
			// Only the clock says whether the call of a subagent that was already at work came since.
			beganSince := c.startedAt > a.rewinding.at && (id == a.id || rootOf(id) == a.id && !c.startedWhen.Before(since))
			a.require(!beganSince || c.Effect == event.Read || c.disowned || listed[event.MessageRef{Session: id, ID: c.ID}],
				"call %s of %s ran since the rewound message, and is not in %s", c.ID, id, describeCalls(stands))
		}
	}
}

// checkRepeated demands, right after a rewind, that history has each notify that it took back.
func (a *audit) checkRepeated() {
	from := a.takenBack[len(a.takenBack)-1].from
	for _, m := range a.entered {
		if !m.isNotify || m.seq < from {
			continue
		}
		times := len(slices.DeleteFunc(slices.Clone(a.history.Entries), func(e event.Entry) bool { return e.Message != m.id }))
		a.require(times == 1 && a.redacted[m.id] == "" || times == 0 && a.redacted[m.id] != "", "history has the rewound notify %s %d times", m.id, times)
	}
}

// checkWords demands that entries have no message that was rewound, redacted or asked aside.
func (a *audit) checkWords(entries []event.Entry) {
	for _, e := range entries {
		a.require(!a.asides[e.Message] && !strings.Contains(e.Text, asideAnswer), "a side question or its answer is in history: %s", e.ID)
		a.require(!a.isRewound(e.Message) || e.Mode == event.Notify, "the rewound message %s is in history", e.Message)
		a.require(a.redacted[e.Message] == "" || strings.Contains(e.Text, a.redacted[e.Message]) && len(e.Parts) == 0, "the redacted message %s reads %q", e.Message, e.Text)
	}
}

// checkRequest demands that a step's history has nothing that was taken back.
func (a *audit) checkRequest(entries []event.Entry) {
	a.checkWords(entries)
	for _, e := range entries {
		for _, gone := range a.takenBack {
			// Background work may end during a rewind, and a summary has the seq of what it ends with.
			isNews := e.Role == event.NoticeRole && e.Turn == 0 && e.Seq > gone.requested
			isSummary := a.history.Base.Summary > gone.ended && e.Turn == 0
			a.require(e.Seq < gone.from || e.Seq >= gone.ended || isNews || isSummary, "the rewound entry %s is in a request", e.ID)
		}
	}
}

// checkFork holds the entries that a fork was made with to its origin as that was then.
func (a *audit) checkFork(origin *audit) {
	s := a.world.session(a.id)
	var entries []event.Entry
	copied := map[string]bool{}
	for _, e := range s.log {
		if b, is := e.Body.(*event.HistoryImported); is {
			entries, copied[b.Entry.Message] = append(entries, b.Entry), true
		}
	}
	origin.checkWords(entries)
	delete(copied, "")
	isPast := false
	for _, m := range origin.entered {
		isPast = isPast || m.id == s.forkedBefore || s.forkedBefore == "" && origin.turn != 0 && m.turn == origin.turn
		a.require(!isPast || !copied[m.id], "the fork has message %s, which came after its point", m.id)
		a.require(isPast || m.rewound || origin.unsummarised[m.id] == 0 || copied[m.id], "the fork lacks message %s", m.id)
		delete(copied, m.id)
	}
	a.require(len(copied) == 0, "the fork has messages that its origin's model never read: %v", slices.Collect(maps.Keys(copied)))
}
