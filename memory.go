package steerway

import (
	"cmp"
	"context"
	"math"
	"runtime/debug"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/machine"
	"github.com/steerway/steerway/internal/runtime/engine"
	"github.com/steerway/steerway/internal/runtime/feed"
	"github.com/steerway/steerway/internal/runtime/memory"
)

// MemoryBudget is the part of [Limits.MemoryBytes] that one kind of large work may take.
type MemoryBudget struct {
	// Size and Used are in bytes. Used is what the work has reserved, which is an estimate.
	Size, Used int64
	// Waiting counts those who wait for room now, and Refused all who have waited in vain.
	Waiting int
	Refused int64
}

// MemoryLimit returns [Limits.MemoryBytes], with its default applied.
func (rt *Runtime) MemoryLimit() int64 { return rt.limits.MemoryBytes }

// TurnMemory returns the budget for the histories that turns send to their models.
func (rt *Runtime) TurnMemory() MemoryBudget { return MemoryBudget(rt.turnMemory.Use()) }

func (rt *Runtime) setMemoryLimit(bytes int64) {
	rt.limits.MemoryBytes = cmp.Or(bytes, debug.SetMemoryLimit(-1)) // a negative value only reads it
	rt.turnMemory = memory.NewBudget(rt.limits.MemoryBytes / 4)
}

// reserveForClaim waits for room for what the next boundary reads: the messages that it
// claims, and the text of history if this run of the turn has yet to read that.
func (t *Turn) reserveForClaim(ctx context.Context) error {
	if t.session.rt.limits.MemoryBytes == math.MaxInt64 {
		return nil // with no limit, the question would only cost each step a command
	}
	size, err := command(ctx, t, machine.GetStepSize{}, engine.LoopRecord)
	if err != nil {
		return nil //nolint:nilerr // the boundary meets the same error, and knows what it means for the lease
	}
	if t.step == nil {
		size.Claim += size.History
	}
	if t.memory.TryReserve(size.Claim) {
		return nil
	}
	// Only a lease that is on disk can be watched for a stop.
	if _, err := command(ctx, t, machine.GetPosition{}, engine.LoopStored); err != nil {
		return nil //nolint:nilerr // as above
	}
	if err := t.watchLease(ctx); err != nil {
		return err
	}
	_, err = t.awaitMemory(ctx, size.Claim)
	return err
}

// awaitMemory waits for room for so many bytes. It reports false if the turn was stopped,
// or lost its lease, first.
func (t *Turn) awaitMemory(ctx context.Context, bytes int) (reserved bool, _ error) {
	t.watch.ForgetHistory() // or waiting turns would fill the memory that they wait for
	draining := t.session.rt.draining
	wait, done := t.watch.RequestContext(draining, 0)
	defer done(nil)
	defer context.AfterFunc(ctx, func() { done(nil) })()
	switch {
	case t.memory.Reserve(wait, bytes) == nil:
		return true, nil
	case draining.Err() != nil:
		return false, engine.ErrClosed
	}
	return false, ctx.Err()
}

// stepHistory returns a step's history with its images, once there is room to send it.
func (t *Turn) stepHistory(ctx context.Context, boundary machine.Boundary) (past feed.Past, _ error) {
	err := t.outwaitStore(ctx, func() (err error) {
		if past, err = t.watch.History(ctx, boundary.Base, boundary.Seq); err != nil {
			return err
		}
		var images int
		if past.LacksImages {
			if images, err = t.watch.MissingImageBytes(ctx, past.Entries); err != nil {
				return err
			}
		}
		if bytes := past.Bytes + images; !t.memory.TryReserve(bytes) {
			past = feed.Past{}
			reserved, err := t.awaitMemory(ctx, bytes)
			if err != nil {
				return err
			}
			// A step that was stopped ends at once, and needs no images.
			if past, err = t.watch.History(ctx, boundary.Base, boundary.Seq); err != nil || !reserved {
				return err
			}
		}
		if images > 0 {
			past.Entries, err = t.watch.WithImages(ctx, past.Entries)
		}
		return err
	})
	return past, err
}

// reserveForBlob makes a request that has an account wait for room for an image or a file.
func (s *Session) reserveForBlob(ctx context.Context, blob machine.GetBlobSize) error {
	account := memory.AccountOf(ctx)
	if account == nil {
		return nil
	}
	size, err := do(ctx, s, blob)
	if err != nil {
		return err
	}
	return account.Reserve(ctx, size)
}

// infoWithin is AbridgedInfo for a request that has an account. It reads a large inbox only once
// there is room for it.
func (s *Session) infoWithin(ctx context.Context, account *memory.Account, inboxText int) (event.Session, error) {
	session, err := s.AbridgedInfo(ctx, event.AbridgedInbox)
	var leftOut int
	for _, m := range session.Inbox {
		leftOut += m.TextLeftOut
	}
	if err != nil || leftOut == 0 {
		return session, err
	}
	if err := account.Reserve(ctx, min(event.AbridgedInbox+leftOut, inboxText)); err != nil {
		return event.Session{}, err
	}
	return do(ctx, s, machine.GetSession{InboxText: &inboxText})
}
