package sim

import (
	"context"
	"strings"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
)

// This file has the bank, to which the tool refund hands its calls, and checks that the model
// hears of each result and each timeout once.

// A handover is what the books have of a call that was handed to the bank.
type handover struct {
	// timeout is what the tool asked for.
	timeout time.Duration
	// awaited is set while the call is open.
	awaited *event.DeferredCall
	// timedOut and answered say that a timeout and a result are stored.
	timedOut, answered bool
	// told is the output that the bank was told is stored.
	told string
	// news has the call's notifies, in whichever session.
	news []*message
}

// handOver gives the bank a call that is running, and returns the timeout to defer it with.
func (n *node) handOver(ctx context.Context, session, id string) (time.Duration, error) {
	return await(ctx, n, "tool "+id, 100*time.Millisecond, func(answer func(time.Duration, error)) {
		b, c := n.book(session), n.book(session).calls[id]
		if n.chance(0.7) {
			c.timeout = seconds(n.span())
		}
		// The bank may repeat itself or change its mind, and may be silent if the call has a timeout.
		times := pick(n.world, 0, 1, 1, 2)
		if c.timeout == 0 {
			times = max(times, 1)
		}
		for range times {
			wait := pick(n.world, 0, n.upTo(time.Second), n.upTo(3*time.Second), c.timeout+n.upTo(4*hop))
			n.later(wait, "bank", func() { n.complete(b, c) })
		}
		n.after(n.upTo(4*hop), n, "tool defers "+id, func() { answer(c.timeout, nil) })
	})
}

func (n *node) refund(ctx context.Context, call *steerway.Call) (string, error) {
	timeout, err := n.handOver(ctx, call.Session, call.ID)
	if err != nil {
		return "", err
	}
	return "", call.Defer("The bank has it.", timeout)
}

func (w *world) complete(b *book, c *call) {
	root, _, _ := strings.Cut(b.id, "~")
	result := event.Result{Key: c.key, Output: pick(w, "paid ", "paid ", "bounced ") + c.ID, Sender: "bank"}
	through := pick(w, b, w.book(root))
	request(w, through, "result of "+c.ID, func(ctx context.Context, s *steerway.Session) (event.Receipt, error) {
		return s.Complete(ctx, result)
	}, func(r event.Receipt) {
		w.checkReceipt(w.book(r.Session), r)
		w.require(r.Text == result.Output && (c.told == "" || c.told == r.Text), "%s: call %s took the result %q, and has %q", b.id, c.ID, result.Output, r.Text)
		c.told = r.Text
	}, event.ErrAlreadyAnswered)
}

func (w *world) auditDeferral(b *book, e event.Event) {
	switch body := e.Body.(type) {
	case *event.DeferralOpened:
		if c := b.calls[body.ID]; body.Session == b.id {
			w.require(c.awaited == nil && !c.answered && !c.timedOut && body.Key == c.key, "%s: call %s was deferred twice, after its result or under another key", b.id, c.ID)
			w.require(c.timeout == 0 && body.Expires.IsZero() || body.Expires.Equal(e.Time.Add(c.timeout)), "%s: call %s has the timeout %v, and expires at %v", b.id, c.ID, c.timeout, body.Expires)
			c.awaited = &body.DeferredCall
		}
	case *event.DeferralResolved:
		if body.Session == b.id {
			w.auditResolution(b, b.calls[body.Call], body, e.Time)
		}
	case *event.InboxAccepted:
		if of := body.Result; of != nil {
			c := w.book(of.Session).calls[of.Call]
			c.news = append(c.news, b.messages[body.ID])
			if of.Session != b.id {
				w.reached["news for a closed subagent"]++
			}
		}
	}
}

func (w *world) auditResolution(b *book, c *call, resolved *event.DeferralResolved, now time.Time) {
	awaited := c.awaited
	c.awaited = nil
	if resolved.Status == event.CallUnknown {
		if w.require(awaited != nil, "%s: call %s timed out, and was not awaited", b.id, c.ID) {
			w.checkFiring(b, "the timeout of "+c.ID, awaited.Expires, now)
		}
		c.timedOut = true
		w.reached["a deferred call timed out"]++
		return
	}
	if resolved.Status == event.CallCancelled {
		root, _, _ := strings.Cut(b.id, "~")
		w.reached["a deferred call rewound"]++
		w.require(awaited != nil && len(w.book(root).rewinds) > 0, "%s: the deferred call %s was cancelled, and not by a rewind", b.id, c.ID)
		return
	}
	w.require(!c.answered, "%s: call %s has two results from the bank", b.id, c.ID)
	w.require(resolved.Late == (awaited == nil && c.result != nil), "%s: the result of call %s has late=%t", b.id, c.ID, resolved.Late)
	switch c.answered = true; {
	case resolved.Late:
		w.reached["a late result"]++
	case awaited == nil:
		w.reached["a result before its defer"]++
	}
}

// checkNews demands, at the end, that a model got a call's result once and its timeout once,
// unless a client withdrew that.
func (w *world) checkNews(b *book, c *call) {
	heard := map[bool]int{}
	for _, m := range c.news {
		isTimeout := m.Result.Status == event.CallUnknown
		w.require(isTimeout || m.text() == c.told, "%s: call %s has the result %q, and the bank was told of %q", b.id, c.ID, m.text(), c.told)
		if m.state == event.MessageDelivered || m.withdrawn {
			heard[isTimeout]++
		}
	}
	once := map[bool]int{true: 1}
	w.require(heard[false] == once[c.answered] && heard[true] == once[c.timedOut],
		"%s: the result of call %s was delivered %d times, and its timeout %d times", b.id, c.ID, heard[false], heard[true])
}
