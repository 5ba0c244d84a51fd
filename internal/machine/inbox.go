package machine

import (
	"cmp"
	"encoding/json"
	"slices"
	"sort"
	"time"

	"github.com/steerway/steerway/event"
)

// Pending is a message in the inbox.
type Pending struct {
	ID string
	event.Placement
	event.Origin
	Sender string `json:",omitempty"`
	// Seq is the event that accepted the message, and Body the event that holds its
	// present content. Since is the event that last changed its words or how it is to be
	// delivered, and Editor names who made that change.
	Seq, Body, Since int64
	Editor           string `json:",omitempty"`
	// Version is the seq that last changed its words or its mode. Subagents get a
	// new copy for each version of a steer.
	Version int64
	// Tokens and Bytes are the size of its content, and of its text.
	Tokens, Bytes int
	// Arrived is the seq at which it entered its queue: Seq, unless it was scheduled.
	Arrived int64
	// Accepted is when it entered the inbox, and Placed when it got its present mode or fell due.
	Accepted, Placed time.Time
	// Heard is when the sender of a follow-up with a debounce last sent anything, and
	// Debounced says that its wait is over.
	Heard     time.Time `json:",omitzero"`
	Debounced bool      `json:",omitempty"`
	// HeldIn is the turn whose end held it, if one did.
	HeldIn int `json:",omitempty"`
}

// isOwn reports whether the message was sent to this session. Any other follows
// a steer that was sent to a session above.
func (m *Pending) isOwn() bool { return m.Original == nil }

// isSteer reports whether the message acts as a steer now, which a scheduled one does not.
func (m *Pending) isSteer() bool { return m.Mode == event.Steer && !m.isScheduled() }

// asksForTurn is false for an inject, a copy and a held message, which only go along with others.
func (m *Pending) asksForTurn() bool { return m.Mode != event.Inject && !m.Held && m.isOwn() }

func (m *Pending) isScheduled() bool { return !m.DeliverAt.IsZero() }

func (m *Pending) isDebouncing() bool { return m.Debounce > 0 && !m.Debounced }

// Inbox holds both queues in one list: in the order of acceptance, but for
// follow-ups that were moved.
type Inbox struct {
	order []*Pending
	// counts is of those in order.
	counts map[event.Mode]int
	// scheduled has the messages that are in no queue yet, earliest first. Keeping them
	// apart keeps them out of every rule about the queues.
	scheduled []*Pending
	// byID, bytes of text and held are of both lists.
	byID        map[string]*Pending
	bytes, held int
}

// MarshalJSON writes the list, from which the indexes follow.
func (in Inbox) MarshalJSON() ([]byte, error) {
	return json.Marshal(orEmpty(in.all()))
}

// UnmarshalJSON reads the list and rebuilds the indexes.
func (in *Inbox) UnmarshalJSON(data []byte) error {
	var order []*Pending
	err := json.Unmarshal(data, &order)
	for _, m := range order {
		in.insert(m, "")
	}
	return err
}

func (in *Inbox) insert(m *Pending, before string) {
	if in.byID == nil {
		in.byID, in.counts = map[string]*Pending{}, map[event.Mode]int{}
	}
	in.byID[m.ID] = m
	in.bytes += m.Bytes
	if m.Held {
		in.held++
	}
	if m.isScheduled() {
		at := sort.Search(len(in.scheduled), func(i int) bool { return in.scheduled[i].DeliverAt.After(m.DeliverAt) })
		in.scheduled = slices.Insert(in.scheduled, at, m)
		return
	}
	at := len(in.order)
	if before != "" {
		at = slices.Index(in.order, in.byID[before])
	}
	in.order = slices.Insert(in.order, at, m)
	in.counts[m.Mode]++
}

func (in *Inbox) remove(id string) *Pending {
	m, list := in.byID[id], &in.scheduled
	if !m.isScheduled() {
		list = &in.order
		in.counts[m.Mode]--
	}
	at := slices.Index(*list, m)
	*list = slices.Delete(*list, at, at+1)
	delete(in.byID, id)
	in.bytes -= m.Bytes
	if m.Held {
		in.held--
	}
	return m
}

// place changes anything about a message but whether it is scheduled.
func (in *Inbox) place(m *Pending, placement event.Placement) {
	if m.isScheduled() {
		in.remove(m.ID).Placement = placement
		in.insert(m, "")
		return
	}
	in.setHeld(m, placement.Held)
	in.counts[m.Mode]--
	m.Placement = placement
	in.counts[m.Mode]++
}

func (in *Inbox) setHeld(m *Pending, held bool) {
	switch {
	case held && !m.Held:
		in.held++
	case m.Held && !held:
		in.held, m.HeldIn = in.held-1, 0
	}
	m.Held = held
}

// hear notes that a sender has sent something, which prolongs its follow-ups' debounce.
func (in *Inbox) hear(sender string, at time.Time) {
	if in.counts[event.Followup] == 0 {
		return
	}
	for _, m := range in.order {
		if m.isDebouncing() && m.Sender == sender {
			m.Heard = at
		}
	}
}

// all returns the messages of both lists, in a slice of its own.
func (in *Inbox) all() []*Pending { return slices.Concat(in.order, in.scheduled) }

// count counts the messages of a mode in both lists.
func (in *Inbox) count(mode event.Mode) int {
	n := in.counts[mode]
	for _, m := range in.scheduled {
		if m.Mode == mode {
			n++
		}
	}
	return n
}

// forNextStep counts the steers, injects and notifies, all of which the next boundary takes.
// That includes one in the queue next_turn, which is there only while its turn is ending.
func (in *Inbox) forNextStep() int { return len(in.order) - in.counts[event.Followup] }

// copies counts the messages that follow a steer to a session above.
func (in *Inbox) copies() int { return len(in.order) - len(in.where((*Pending).isOwn)) }

// nextFollowups returns those that the next turn is for: the first that is not held and, if
// that has a debounce, the ones right behind it that have one and the same sender.
func (in *Inbox) nextFollowups() (next []*Pending) {
	if in.counts[event.Followup] == 0 {
		return nil
	}
	for _, m := range in.order {
		if m.Mode != event.Followup || m.Held {
			continue
		}
		if len(next) > 0 && (next[0].Debounce == 0 || m.Debounce == 0 || m.Sender != next[0].Sender) {
			break
		}
		next = append(next, m)
	}
	return next
}

// readyFollowups is nextFollowups, or none while their sender may still be typing.
func (in *Inbox) readyFollowups() []*Pending {
	if next := in.nextFollowups(); len(next) > 0 && !next[0].isDebouncing() {
		return next
	}
	return nil
}

// startsWork reports whether some message asks for a turn now.
func (in *Inbox) startsWork() bool {
	wakes := func(m *Pending) bool { return m.Mode != event.Followup && m.asksForTurn() }
	// The counts spare a look at each of many injects.
	hasNews := in.counts[event.Steer]+in.counts[event.Notify] > 0 && slices.ContainsFunc(in.order, wakes)
	return hasNews || len(in.readyFollowups()) > 0
}

// batch returns what a boundary claims, in the order of arrival.
func (in *Inbox) batch(firstOfTurn bool) []*Pending {
	var batch []*Pending
	if in.forNextStep() > 0 {
		batch = in.where(func(m *Pending) bool { return m.Mode != event.Followup })
	}
	if firstOfTurn {
		batch = append(batch, in.readyFollowups()...)
	}
	slices.SortFunc(batch, func(a, b *Pending) int { return cmp.Compare(a.Arrived, b.Arrived) })
	return batch
}

// newestSteers returns the latest Since among unread steers, and among the
// urgent ones; 0 where there is none.
func (in *Inbox) newestSteers() (steer, urgent int64) {
	if in.counts[event.Steer] == 0 {
		return 0, 0
	}
	for _, m := range in.order {
		if m.Mode == event.Steer {
			steer = max(steer, m.Since)
		}
		if m.Urgent {
			urgent = max(urgent, m.Since)
		}
	}
	return steer, urgent
}

// where selects among the messages that are not scheduled.
func (in *Inbox) where(keep func(*Pending) bool) []*Pending { return filter(in.order, keep) }

func filter(messages []*Pending, keep func(*Pending) bool) []*Pending {
	var kept []*Pending
	for _, m := range messages {
		if keep(m) {
			kept = append(kept, m)
		}
	}
	return kept
}

func idsOf(messages []*Pending) []string {
	var ids []string
	for _, m := range messages {
		ids = append(ids, m.ID)
	}
	return ids
}
