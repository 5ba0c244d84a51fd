package machine

import (
	"cmp"
	"encoding/json"
	"slices"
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
	// Accepted is when it entered the inbox, and Placed when it got its present mode.
	Accepted, Placed time.Time
}

// isOwn reports whether the message was sent to this session. Any other follows
// a steer that was sent to a session above.
func (m *Pending) isOwn() bool { return m.Original == nil }

func (m *Pending) isSteer() bool { return m.Mode == event.Steer }

// wakes reports whether the message starts a turn in an idle session.
func (m *Pending) wakes() bool { return m.Mode != event.Inject && !m.Held && m.isOwn() }

// Inbox holds both queues in one list: in the order of acceptance, but for
// follow-ups that were moved.
type Inbox struct {
	order  []*Pending
	byID   map[string]*Pending
	counts map[event.Mode]int
	// bytes is the size of all their text.
	bytes int
}

// MarshalJSON writes the list, from which the indexes follow.
func (in Inbox) MarshalJSON() ([]byte, error) {
	return json.Marshal(append([]*Pending{}, in.order...))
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
	at := len(in.order)
	if before != "" {
		at = slices.Index(in.order, in.byID[before])
	}
	in.order = slices.Insert(in.order, at, m)
	in.byID[m.ID] = m
	in.bytes += m.Bytes
	in.counts[m.Mode]++
}

func (in *Inbox) remove(id string) *Pending {
	m := in.byID[id]
	at := slices.Index(in.order, m)
	in.order = slices.Delete(in.order, at, at+1)
	delete(in.byID, id)
	in.bytes -= m.Bytes
	in.counts[m.Mode]--
	return m
}

func (in *Inbox) place(m *Pending, placement event.Placement) {
	in.counts[m.Mode]--
	m.Placement = placement
	in.counts[m.Mode]++
}

// forNextStep counts the steers and injects, all of which the next boundary takes. That
// includes a steer in the queue next_turn, which is there only while its turn is ending.
func (in *Inbox) forNextStep() int {
	return in.counts[event.Steer] + in.counts[event.Inject]
}

// copies counts the messages that follow a steer to a session above.
func (in *Inbox) copies() int { return len(in.order) - len(in.where((*Pending).isOwn)) }

func (in *Inbox) firstFollowup() *Pending {
	for _, m := range in.order {
		if m.Mode == event.Followup && !m.Held {
			return m
		}
	}
	return nil
}

// batch returns what a boundary claims, in the order of acceptance.
func (in *Inbox) batch(firstOfTurn bool) []*Pending {
	var batch []*Pending
	if in.forNextStep() > 0 {
		batch = in.where(func(m *Pending) bool { return m.Mode != event.Followup })
	}
	if firstOfTurn {
		if m := in.firstFollowup(); m != nil {
			batch = append(batch, m)
		}
	}
	slices.SortFunc(batch, func(a, b *Pending) int { return cmp.Compare(a.Seq, b.Seq) })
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

func (in *Inbox) where(keep func(*Pending) bool) []*Pending {
	var kept []*Pending
	for _, m := range in.order {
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
