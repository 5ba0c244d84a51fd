package machine

import (
	"cmp"
	"encoding/json"
	"strconv"

	"github.com/steerway/steerway/event"
)

// What leaves the state is kept as a keyed value beside the log, so that the
// state stays small and nothing is ever looked for by reading the log through.
// Keys and values are part of the stored format.

func messageKey(id string) string   { return "m/" + id } // messageRecord
func stopKey(id string) string      { return "s/" + id } // seq of its StopRequested
func callKey(id string) string      { return "c/" + id } // seq of its CallFinished
func questionKey(id string) string  { return "q/" + id } // seq of its QuestionClosed
func askedKey(id string) string     { return "k/" + id } // seq of its QuestionOpened
func redactionKey(id string) string { return "r/" + id } // seq of its HistoryRedacted
func omissionKey(id string) string  { return "x/" + id } // seq of its latest HistoryOmitted
func relayKey(id string) string     { return "y/" + id } // seq of its latest InboxRelayed
func approvalKey(id string) string  { return "g/" + id } // seq of its ApprovalGranted

func rewindKey(id string) string       { return "z/" + id }          // seq of its RewindRequested
func rewindEndKey(id string) string    { return "z/" + id + "/end" } // seq of its HistoryRewound or RewindFailed
func importedCallKey(id string) string { return "u/" + id }          // seq of the HistoryImported with its result
func retryKey(id string) string        { return "w/" + id }          // seq of its TurnStarted
func resolutionKey(call string) string { return "d/" + call }        // seq of its latest DeferralResolved

// begunKey marks a read that had begun, if its result does not show that.
func begunKey(call string) string { return "begun/" + call }

// descendantKey holds the id of the subagent with this log, so that a call can be found by its key.
func descendantKey(log int64) string { return "l/" + strconv.FormatInt(log, 16) }

func fileKey(path string) string { return "f/" + digestOf([]byte(path)) } // seq of its latest FileKnown

func backgroundKey(call string) string { return "e/" + call } // seq of its BackgroundEnded
func outputKey(call string) string     { return "o/" + call } // its output so far, which no event has

func turnKey(n int) string          { return "t/" + strconv.Itoa(n) } // turnRecord
func parkedKey(lease string) string { return "p/" + lease }           // seq of its LeaseEnded

// replyKey holds the seq of a StepReplied. It is kept only for a worker outside,
// whose reply may arrive again at any time.
func replyKey(turn, step int) string { return "a/" + strconv.Itoa(turn) + "/" + strconv.Itoa(step) }

// messageRecord is a message that has left the inbox.
type messageRecord struct {
	Seq    int64              `json:"seq"`
	Body   int64              `json:"body"`
	Mode   event.Mode         `json:"mode"`
	Sender string             `json:"sender,omitempty"`
	State  event.MessageState `json:"state"`
	Turn   int                `json:"turn,omitempty"`
	Step   int                `json:"step,omitempty"`
	Reason string             `json:"reason,omitempty"`
	event.Origin
	Imported bool `json:"imported,omitempty"`
	// For a steer, Version is as in Pending, and Changed and Editor say when and by
	// whom it was last changed. Withdrawing it is such a change. For a side question,
	// Changed is the seq of its end.
	Version int64  `json:"version,omitempty"`
	Changed int64  `json:"changed,omitempty"`
	Editor  string `json:"editor,omitempty"`
}

// enteredHistory reports whether Body is the seq at which the message entered history.
func (m messageRecord) enteredHistory() bool { return m.State == event.MessageDelivered || m.Imported }

// turnRecord is a turn that has ended.
type turnRecord struct {
	turnEnd
	Reason string `json:"reason,omitempty"`
	Replies
	Calls []event.CallReport `json:"calls,omitempty"`
	Usage event.Usage        `json:"usage"`
}

type turnEnd struct {
	Outcome event.Outcome `json:"outcome"`
	// Lease is the one that the turn ended under, if any.
	Lease string `json:"lease,omitempty"`
}

func (s *State) endOfTurn(outcome event.Outcome) turnEnd {
	if s.Lease == nil || s.Lease.ForCompaction {
		return turnEnd{Outcome: outcome}
	}
	return turnEnd{Outcome: outcome, Lease: s.Lease.ID}
}

// RecordOf returns what is to be kept of an event that s has yet to apply.
func RecordOf(s *State, e event.Event) (key string, value []byte) {
	left := func(id string, r messageRecord) (string, []byte) {
		m := s.Inbox.byID[id]
		r.Seq, r.Body, r.Mode, r.Sender, r.Origin = m.Seq, max(r.Body, m.Body), m.Mode, m.Sender, m.Origin
		switch {
		case r.State != event.MessageDelivered:
			r.Version, r.Changed = m.Version, e.Seq
		case m.isSteer():
			r.Version, r.Changed, r.Editor = m.Version, m.Since, m.Editor
		}
		return messageKey(id), encode(r)
	}
	switch b := e.Body.(type) {
	case *event.InboxDelivered:
		return left(b.ID, messageRecord{State: event.MessageDelivered, Body: e.Seq, Turn: b.Turn, Step: b.Step})
	case *event.InboxCancelled:
		return left(b.ID, messageRecord{State: event.MessageCancelled})
	case *event.InboxRejected:
		return left(b.ID, messageRecord{State: event.MessageRejected, Reason: b.Reason})
	case *event.InboxRelayed:
		return relayKey(b.ID), encode(e.Seq)
	case *event.ApprovalGranted:
		return approvalKey(b.ID), encode(e.Seq)
	case *event.FileKnown:
		return fileKey(b.Path), encode(e.Seq)
	case *event.BackgroundEnded:
		return backgroundKey(b.Call), encode(e.Seq)
	case *event.HistoryRedacted:
		return redactionKey(b.ID), encode(e.Seq)
	case *event.HistoryOmitted:
		if b.Message != "" {
			return omissionKey(b.Message), encode(e.Seq)
		}
	case *event.DeferralResolved:
		if b.Session == s.ID {
			return resolutionKey(b.Call), encode(e.Seq)
		}
	case *event.TurnStarted:
		if b.Retry != "" {
			return retryKey(b.Retry), encode(e.Seq)
		}
	case *event.RewindRequested:
		return rewindKey(b.ID), encode(e.Seq)
	case *event.RewindFailed:
		return rewindEndKey(b.ID), encode(e.Seq)
	case *event.HistoryRewound:
		return rewindEndKey(b.ID), encode(e.Seq)
	case *event.HistoryImported:
		if entry := b.Entry; entry.Message != "" {
			return messageKey(entry.Message), encode(messageRecord{
				Seq: e.Seq, Body: e.Seq, Mode: cmp.Or(entry.Mode, event.Followup), Sender: entry.Sender, State: event.MessageCompleted, Origin: entry.Origin, Imported: true,
			})
		} else if entry.Role == event.ToolRole {
			return importedCallKey(entry.Call), encode(e.Seq)
		}
	case *event.AsideEnded:
		return messageKey(b.ID), encode(messageRecord{Seq: s.Aside.Seq, Body: s.Aside.Seq, Mode: event.Aside, Sender: s.Aside.Sender, State: b.State, Changed: e.Seq})
	case *event.StopRequested:
		return stopKey(b.ID), encode(e.Seq)
	case *event.StepReplied:
		if s.Lease != nil && IsWorker(s.Lease.ID) {
			return replyKey(b.Turn, b.Step), encode(e.Seq)
		}
	case *event.CallFinished:
		return callKey(b.Call), encode(e.Seq)
	case *event.QuestionOpened:
		return askedKey(b.ID), encode(e.Seq)
	case *event.QuestionClosed:
		return questionKey(b.ID), encode(e.Seq)
	case *event.LeaseEnded:
		if b.Reason == event.LeaseParked {
			return parkedKey(s.Lease.ID), encode(e.Seq)
		}
	case *event.TurnEnded:
		r := turnRecord{turnEnd: s.endOfTurn(b.Outcome), Reason: b.Reason, Replies: s.Turn.Replies, Calls: s.Turn.Report, Usage: b.Usage}
		return turnKey(b.Turn), encode(r)
	}
	return "", nil
}

func encode(record any) []byte {
	if seq, isSeq := record.(int64); isSeq {
		return strconv.AppendInt(nil, seq, 10)
	}
	data, err := json.Marshal(record)
	if err != nil {
		panic(err)
	}
	return data
}

func record[T any](d *decision, s *State, key string) (r T, found bool) {
	return decode[T](key, d.record(s, key))
}

func decode[T any](key string, data []byte) (r T, found bool) {
	if data == nil {
		return r, false
	}
	if err := json.Unmarshal(data, &r); err != nil {
		panic("the value " + key + " is damaged: " + err.Error())
	}
	return r, true
}

// keptEvent returns the event whose seq is kept under key, or nil.
func keptEvent[B event.Body](d *decision, s *State, key string) (body B) {
	if seq, found := record[int64](d, s, key); found {
		return eventAs[B](d, s, seq)
	}
	return body
}
