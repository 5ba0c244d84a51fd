package machine

import (
	"slices"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/history"
)

// ForkPoint says what a fork takes: history from Base as of Seq, with these settings.
type ForkPoint struct {
	Position
	Base     history.Base
	Settings event.Settings
	// Model is the one that the session remembers.
	Model string
}

// GetForkPoint finds where a fork leaves the session, once any rewind has ended.
type GetForkPoint struct{ Before string }

func (q GetForkPoint) decide(d *decision, s *State) (ForkPoint, error) {
	seq := s.Seq
	switch {
	case s.Rewind != nil:
		return ForkPoint{}, ErrNotYet
	case q.Before != "" || s.Parent != "":
		from, err := d.startOfMessage(s, q.Before)
		if err != nil {
			return ForkPoint{}, err
		}
		seq = from - 1
	case s.Turn != nil:
		seq = s.TurnSeq - 1
	}
	return ForkPoint{Position: Position{Log: s.Log, Seq: seq}, Base: s.baseAt(seq), Settings: s.Settings, Model: s.Model}, nil
}

// GetRedactions returns the redactions of these entries that came after a seq.
type GetRedactions struct {
	Entries []event.Entry
	After   int64
}

func (q GetRedactions) decide(d *decision, s *State) (redactions []*event.HistoryRedacted, _ error) {
	if s.Redacted <= q.After {
		return nil, nil
	}
	for _, e := range q.Entries {
		ids := []string{e.Message}
		for _, remark := range e.Remarks {
			ids = append(ids, history.RemarkID(remark.Session, remark.Message))
		}
		for _, id := range slices.DeleteFunc(ids, func(id string) bool { return id == "" }) {
			if redacted := keptEvent[*event.HistoryRedacted](d, s, redactionKey(id)); redacted != nil {
				redactions = append(redactions, redacted)
			}
		}
	}
	return redactions, nil
}

// Fork makes a session from another's history.
type Fork struct {
	settings     event.Settings
	conversation *Conversation
}

// NewFork copies the history of a session, whose images and files have their data. With
// hasOngoing, some work goes on there that the entries do not show.
func NewFork(session string, fork event.Fork, at ForkPoint, entries []event.Entry, delegations []string, hasOngoing bool) (Fork, error) {
	c := &Conversation{images: map[string]Image{}, source: digestOf(encode([]any{at.Log, fork.Before})), forkOf: session, model: at.Model}
	awaited := map[string]bool{}
	for n, e := range entries {
		// A message takes its notices into its own event, so that a rewind to it takes them too.
		first := n
		for first > 0 && history.Introduces(entries[first-1], e) {
			first--
		}
		var notices []string
		for _, notice := range entries[first:n] {
			notices = append(notices, notice.Text)
		}
		c.entries = c.entries[:len(c.entries)-len(notices)]
		e.ID, e.Seq, e.Turn, e.Step, e.Parts = "", 0, 0, 0, slices.Clone(e.Parts)
		for i, part := range e.Parts {
			if isAttachment(part) {
				c.images[part.Digest], e.Parts[i].Data = Image{MediaType: part.MediaType, Data: part.Data}, nil
			}
		}
		// No subagent's log is copied, so a rewind must take it that a delegation changed something.
		e.Calls = slices.Clone(e.Calls)
		for i, call := range e.Calls {
			if call.Effect == event.Read && slices.Contains(delegations, call.ID) {
				e.Calls[i].Effect = event.Irreversible
			}
		}
		if e.Status == event.CallRunning || e.Status == event.CallDeferred {
			awaited[e.Call] = true
		} else if delete(awaited, e.Call); e.Result != nil {
			delete(awaited, e.Result.Call)
		}
		c.entries = append(c.entries, event.HistoryImported{Entry: e, Notices: notices})
	}
	if len(entries) > 0 && (hasOngoing || len(awaited) > 0) {
		c.entries = append(c.entries, event.HistoryImported{Entry: event.Entry{Role: event.NoticeRole, Content: event.Content{Text: forkNotice}}})
	}
	return Fork{settings: at.Settings, conversation: c}, c.checkSize()
}

func (Fork) creates() {}

func (c Fork) decide(d *decision, s *State) (event.Session, error) {
	if IsChildID(s.ID) {
		return event.Session{}, checkID("session", s.ID)
	}
	return d.start(s, c.settings, c.conversation)
}
