package protocol

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
)

// Page is a session as one caller reaches it from a web page that posts its whole history with
// each request. The log is the conversation, so most of what such a page posts is ignored.
type Page struct {
	Session *steerway.Session
	Caller  Caller
}

// State returns the session's state with an abridged inbox. An absent session reads as an
// empty one, since a page asks about its chat before the first message.
func (p Page) State(ctx context.Context) (event.Session, error) {
	state, err := p.Session.AbridgedInfo(ctx, 0)
	if errors.Is(err, event.ErrNotFound) {
		return event.Session{}, nil
	}
	return state, err
}

// FirstNew takes the ids of the posted user messages, oldest first, and returns the index of
// the first that is new. The new ones are those after the last one that the log has.
func (p Page) FirstNew(ctx context.Context, ids []string) (int, error) {
	for i, id := range slices.Backward(ids) {
		_, err := p.Session.Receipt(ctx, id)
		if !errors.Is(err, event.ErrNotFound) && !errors.Is(err, event.ErrInvalid) {
			return i + 1, err
		}
	}
	return 0, nil
}

// CheckReplies refuses a posted history whose new user messages, which are those from the index
// firstNew on, were answered in another log: the agent would carry them out a second time. That is
// so if another session's reply follows one of them. If all are new, it is also so if any reply
// from Steerway follows one, or if the session has had no turn. A page may rightly begin with a
// reply, as to a notify. ReplyID gives the id of a message that Steerway wrote, and otherwise "".
func CheckReplies[M any](ctx context.Context, p Page, posted []M, firstNew int, isUser func(M) bool, replyID func(M) string) error {
	var users int
	var hasReply bool
	for _, m := range posted {
		if isUser(m) {
			users++
		} else if id := replyID(m); id != "" {
			hasReply = true
			if _, session, isNamed := strings.Cut(id, "@"); users > firstNew && (firstNew == 0 || isNamed && session != p.Session.ID()) {
				return errOtherHistory()
			}
		}
	}
	if !hasReply || firstNew > 0 {
		return nil
	}
	state, err := p.State(ctx)
	if err == nil && state.Turn == 0 {
		return errOtherHistory()
	}
	return err
}

func errOtherHistory() error {
	return event.ErrIDConflict.Errorf("the posted history is that of a deleted session, or of another one; begin again with no messages or with this session's, or fork that session")
}

// Steer sends new messages as steers, which start a turn if none is open, and returns the
// receipt of the last. It passes over an earlier one that can never be accepted: the page was
// told so when that was its last, and keeps posting it.
func (p Page) Steer(ctx context.Context, messages []event.Message) (last event.Receipt, err error) {
	if err := p.Caller.Need("a message", event.ScopeSend); err != nil {
		return last, err
	}
	for _, m := range messages {
		m.Mode, m.Sender, m.Creator = event.Steer, p.Caller.Operator(), p.Caller.Tenant
		// The send goes on if the page hangs up, or a large image could stay half stored.
		last, err = p.Session.Send(context.WithoutCancel(ctx), m)
		if err != nil && !errors.Is(err, event.ErrInvalid) && !errors.Is(err, event.ErrTooLarge) {
			break
		}
	}
	return last, err
}

// TakesOver reports whether an update delivers a steer that this caller sent. The request that
// posted the steer carries the reply from there on, so every older stream must end. The
// messages of other senders have no stream on this page, and end none.
func (p Page) TakesOver(u event.Update) bool {
	m := u.Message
	return m != nil && m.Change == event.ChangeDelivered && m.Mode == event.Steer && m.From == "" && m.Sender == p.Caller.Operator()
}

// Seen returns the [event.Answer.Seen] of an approval of q, an open question from [Page.State].
// It covers the waiting steers that the page has posted as they are now worded, up to the
// first that it has not. Posted has the text of each posted user message, by its id.
func (p Page) Seen(q event.Question, posted map[string]string) (seen int64) {
	if !p.Caller.Has(event.ScopeRead) {
		return 0
	}
	bySeq := func(a, b event.WaitingSteer) int { return cmp.Compare(a.Seq, b.Seq) }
	for _, steer := range slices.SortedFunc(slices.Values(q.Steers), bySeq) {
		if text, has := posted[steer.ID]; !has || strings.TrimSpace(text) != strings.TrimSpace(steer.Text) {
			break
		}
		seen = steer.Seq
	}
	return seen
}

// editMark stands between a page's id for a message and the number of one of its edits.
const editMark = ":edit-"

// NextID returns the id under which to store the message that replaces this one. A page keeps a
// message's id when it edits it, and the log never uses an id twice.
func NextID(id string) string {
	base, n := splitEdit(id)
	return editID(base, n+1)
}

// PreviousID undoes [NextID].
func PreviousID(id string) string {
	base, n := splitEdit(id)
	if n <= 1 {
		return base
	}
	return editID(base, n-1)
}

// editID returns the id of a message's nth edit. Only the log may make an id with a "~", as it does
// for an import, so that part follows the number, with "@": import~4 becomes import:edit-1@4.
func editID(base string, n int) string {
	pieces := strings.Split(base, "~")
	pieces[0] += editMark + strconv.Itoa(n)
	return strings.Join(pieces, "@")
}

// splitEdit returns the page's id and the number of the edit, which is 0 for the page's own.
func splitEdit(id string) (base string, n int) {
	if i := strings.LastIndex(id, editMark); i >= 0 {
		pieces := strings.Split(id[i+len(editMark):], "@")
		if n, err := strconv.Atoi(pieces[0]); err == nil && n > 0 {
			pieces[0] = id[:i]
			return strings.Join(pieces, "~"), n
		}
	}
	return id, 0
}

// CopiedEdits returns a function that gives the id under which the session began with a page's
// message. A fork copies the last edit of a message and none of those that it replaced, so the
// page's own id finds nothing there. Any other id is returned as it is.
func (p Page) CopiedEdits(ctx context.Context) (func(id string) string, error) {
	edits := map[string]string{}
	copiedAs := func(id string) string {
		base, n := splitEdit(id)
		if _, copied := splitEdit(edits[base]); copied > n {
			return edits[base]
		}
		return id
	}
	state, err := p.State(ctx)
	if err != nil || state.Seq <= 1 {
		return copiedAs, err
	}
	// What a session begins with follows its first event at once.
	for e, err := range p.Session.Events(ctx, 1) {
		if err != nil {
			return nil, err
		}
		copied, is := e.Body.(*event.HistoryImported)
		if !is {
			break
		}
		if base, n := splitEdit(copied.Entry.Message); n > 0 {
			edits[base] = copied.Entry.Message
		}
		if e.Seq >= state.Seq {
			break
		}
	}
	return copiedAs, ctx.Err()
}

// Latest returns the message that a page means by an id: the last that has replaced it.
func (p Page) Latest(ctx context.Context, id string) (event.Receipt, error) {
	m, err := p.Session.Receipt(ctx, id)
	for err == nil && (m.Rewound || m.State == event.MessageCancelled || m.State == event.MessageRejected) {
		var next event.Receipt
		if next, err = p.Session.Receipt(ctx, NextID(m.ID)); errors.Is(err, event.ErrNotFound) {
			return m, nil
		}
		m = next
	}
	return m, err
}
