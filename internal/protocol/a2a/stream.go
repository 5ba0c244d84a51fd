package a2a

import (
	"iter"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/steerway/steerway/event"
)

// stream yields the task that begin returns, then its changes until it rests.
func (h handler) stream(historyLength *int, begin func() (*task, error)) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		t, err := begin()
		if err == nil && yield(h.show(t, historyLength), nil) {
			err = h.watch(t, func(update a2a.Event) bool { return yield(update, nil) })
		}
		if err != nil {
			yield(nil, h.refusal(err))
		}
	}
}

// watch keeps t up to date and tells of each change, until t rests, tell returns
// false or the time for waiting is over.
func (h handler) watch(t *task, tell func(a2a.Event) bool) error {
	if t.atRest() {
		return nil
	}
	reads := h.Caller.Has(event.ScopeRead)
	for _, call := range t.delegations {
		if reads && !tell(t.delegationUpdate(call)) {
			return nil
		}
	}
	var reply streamedReply
	reply.sent.WriteString(t.reply.stored())
	err := h.follow(h.Waiting, t.Session, t.read, 0, func(u event.Update) bool {
		changed := t.apply(u)
		if reads && t.Turn != 0 {
			if changesDelegation(u) && !tell(t.delegationUpdate(u.Call)) {
				return false
			}
			if update := reply.update(u, &t.reply); update != nil {
				update.TaskID, update.ContextID = t.TaskInfo().TaskID, t.Session
				if !tell(update) {
					return false
				}
			}
		}
		return !changed || tell(&a2a.TaskStatusUpdateEvent{TaskID: t.TaskInfo().TaskID, ContextID: t.Session, Status: h.status(t)}) && !t.atRest()
	})
	if h.Waiting.Err() != nil {
		return nil
	}
	return err
}
