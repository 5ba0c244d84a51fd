package engine

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"time"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/machine"
	"github.com/steerway/steerway/store"
)

// changeOf returns what an event of s adds to the stream of all sessions' changes, or nil.
// An event that repeats a subagent's in an ancestor's log adds nothing.
func changeOf(s *machine.State, e event.Event) []byte {
	var c event.FleetChange
	switch b := e.Body.(type) {
	case *event.SessionCreated:
	case *event.TurnStarted:
		c.Turn = b.Turn
	case *event.TurnEnded:
		c.Turn, c.Outcome, c.Usage, c.Model = b.Turn, b.Outcome, b.Usage, cmp.Or(s.Model, b.Usage.Model)
	case *event.QuestionOpened:
		if b.Session != s.ID {
			return nil
		}
		c.Question, c.Kind, c.Call, c.Tool, c.Expires = b.ID, b.Kind, b.Call, b.Tool, b.Expires
	case *event.QuestionClosed:
		if b.Session != "" {
			return nil
		}
		c.Question, c.Resolution = b.ID, b.Resolution
	case *event.DeferralOpened:
		if b.Session != s.ID {
			return nil
		}
		c.Call, c.Tool, c.Key, c.Expires = b.ID, b.Tool, b.Key, b.Expires
	default:
		return nil
	}
	c.Type, c.Time = e.Body.Type(), e.Time
	return encodeChange(c, placeOf(s, e.Seq))
}

// placeOf returns the parts of a head that a change has.
func placeOf(s *machine.State, seq int64) store.Head {
	return store.Head{ID: s.ID, Log: s.Log, Seq: seq, Agent: s.Settings.Agent, Parent: s.Parent}
}

// deletionOf returns the change for the deletion of a session that ended at last.
func deletionOf(last store.Head) []byte {
	last.Seq++
	return encodeChange(event.FleetChange{Type: event.FleetSessionDeleted, Time: time.Now().UTC().Truncate(time.Microsecond)}, last)
}

func encodeChange(c event.FleetChange, at store.Head) []byte {
	// Call keys are made from the log's id, so that is not given away.
	log := sha256.Sum256(binary.BigEndian.AppendUint64(nil, uint64(at.Log)))
	c.Session, c.Log, c.Seq, c.Agent, c.Parent = at.ID, hex.EncodeToString(log[:8]), at.Seq, at.Agent, at.Parent
	data, _ := json.Marshal(c) // strings, numbers and the machine's times always encode
	if len(data) > store.MaxChange {
		// The store would fail the whole group of commits. These names come from outside.
		c.Agent, c.Model, c.Usage.Model, c.Call, c.Tool = "", "", "", "", ""
		data, _ = json.Marshal(c)
	}
	return data
}

// addDeletion gives the write that deletes a session its last change. Ahead of that go the
// changes of the descendants that the batch erases, whose own writes cannot carry any.
func (b *batch) addDeletion(w *write) {
	for _, other := range b.writes {
		if other != w && within(other.Head.ID, w.Head.ID) {
			w.Changes, other.Changes = append(w.Changes, other.Changes...), nil
		}
	}
	w.Changes = append(w.Changes, deletionOf(placeOf(w.session.state, w.session.state.Seq)))
	if w.Expect == 0 { // the session never reached the store
		w.Changes = nil
	}
}

// announce tells this node's readers of changes, and other nodes, that w is stored.
func (e *Engine) announce(w *store.Write) {
	hasChanges := len(w.Changes) > 0
	if hasChanges {
		e.OutboxGrew()
	}
	e.node.Changed(w.Head, hasChanges)
}
