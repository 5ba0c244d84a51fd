package changes

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/runtime/engine"
)

// syncEvery is how often a consumer saves its cursor and asks for its claim.
const syncEvery = time.Second

var errClaimLost = errors.New("its claim has lapsed, as this node did not renew its lease in time")

// ConsumerConfig is what a [Consumer] is made of.
type ConsumerConfig struct {
	// Name is the reader under which the store keeps the cursor and the claim.
	Name   string
	Prefix string
	Types  []string
	Handle func(context.Context, event.FleetChange) error
	// Owner is this node. It keeps the claim while it is alive, which is for Lease after each renewal.
	Owner  string
	Lease  time.Duration
	Logger *slog.Logger
}

// Consumer is a reader whose cursor is kept in the store. Of the nodes that have a consumer
// of one name, only the one with the store's claim calls Handle.
type Consumer struct {
	ConsumerConfig
	hub *Hub

	// Handled and Failed count the calls of Handle by their result. Expired counts the
	// changes, of any type and prefix, that expired before they were read.
	Handled, Failed, Expired atomic.Int64

	// window is nil unless this node has the claim.
	window atomic.Pointer[window]
	// reached is the cursor up to which this node has handled every change.
	reached atomic.Int64
	// saved is the last value of reached that the store took.
	saved int64
}

// Consume starts a consumer, which runs until the hub is closed. If the store has no cursor
// for the name, it first saves the present one.
func (h *Hub) Consume(ctx context.Context, config ConsumerConfig) (_ *Consumer, err error) {
	if config.Types, err = ParseTypes(config.Types); err != nil {
		return nil, err
	}
	// The end is read first. So if two nodes both find no cursor, neither can save one that
	// skips a change made after the other has returned.
	_, end, err := h.locate(ctx, "")
	if err != nil {
		return nil, err
	}
	_, found, err := h.outbox.SavedCursor(ctx, config.Name)
	if err == nil && !found {
		err = h.outbox.SaveCursor(ctx, config.Name, end)
	}
	if err != nil {
		return nil, engine.StoreError(ctx, err)
	}

	h.mu.Lock()
	defer h.mu.Unlock()
	if h.open.Err() != nil {
		return nil, engine.ErrClosed
	}
	if h.consumerNames[config.Name] {
		return nil, event.ErrInvalid.Errorf("this runtime already has a consumer named %q; give each its own name", config.Name)
	}
	h.consumerNames[config.Name] = true
	config.Logger = config.Logger.With("consumer", config.Name)
	c := &Consumer{ConsumerConfig: config, hub: h}
	h.consumers.Go(func() { c.run(h.open) })
	return c, nil
}

// Oldest returns the time of the oldest change that this node has read and not yet handled,
// or zero if there is none. It also reports whether this node has the claim.
func (c *Consumer) Oldest() (_ time.Time, claimed bool) {
	if w := c.window.Load(); w != nil {
		return w.oldest(), true
	}
	return time.Time{}, false
}

func (c *Consumer) run(ctx context.Context) {
	var logged time.Time
	for ctx.Err() == nil {
		if err := c.consumeIfClaimed(ctx); err != nil && ctx.Err() == nil && time.Since(logged) > time.Minute {
			logged = time.Now()
			c.Logger.Warn("stopped delivering changes, and will try again each second", "error", err)
		}
		sleep(ctx, syncEvery)
	}
	last, cancel := c.bounded(context.WithoutCancel(ctx))
	defer cancel()
	if err := c.save(last); err != nil {
		c.Logger.Warn("could not save how far delivery has come, so some changes will be repeated", "error", err)
	}
}

// consumeIfClaimed asks for the claim, and handles changes for as long as it has it.
func (c *Consumer) consumeIfClaimed(ctx context.Context) error {
	if claimed, err := c.saveAndClaim(ctx); !claimed {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	var keeper sync.WaitGroup
	defer keeper.Wait()
	defer cancel(nil)
	keeper.Go(func() { cancel(c.keepClaim(ctx)) })

	at, _, err := c.hub.outbox.SavedCursor(ctx, c.Name)
	if err != nil {
		return err
	}
	for err == nil {
		if err = c.consume(ctx, at); errors.Is(err, event.ErrCursorExpired) && ctx.Err() == nil {
			at, err = c.skipExpired(ctx, max(at, c.reached.Load()))
		}
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// consume handles the changes after a cursor. When reading fails, it first finishes those
// that it has read, unless ctx ends.
func (c *Consumer) consume(ctx context.Context, after int64) error {
	w := newWindow(c)
	c.window.Store(w)
	defer c.window.Store(nil)
	defer w.handlers.Wait()
	for change, err := range c.hub.Follow(ctx, event.ChangeQuery{After: FormatCursor(after), Prefix: c.Prefix, Types: c.Types}) {
		if err == nil {
			err = w.add(ctx, change)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// skipExpired reports the changes after a cursor that are gone, and returns the cursor of the rest.
func (c *Consumer) skipExpired(ctx context.Context, after int64) (int64, error) {
	start, _, err := c.hub.locate(ctx, event.FromStart)
	if err != nil {
		return 0, err
	}
	c.Logger.Error("changes expired before they were delivered, and are lost; list the sessions and the open questions to catch up", "at_most", start-after)
	c.Expired.Add(start - after)
	c.reached.Store(start)
	return start, nil
}

// keepClaim returns once this node can no longer be sure that it has the claim.
func (c *Consumer) keepClaim(ctx context.Context) error {
	for {
		sleep(ctx, syncEvery)
		if claimed, err := c.saveAndClaim(ctx); err != nil {
			return err
		} else if !claimed {
			return errClaimLost
		}
	}
}

// saveAndClaim claims nothing while the cursor cannot be saved, as the same changes would
// then be handled over and over.
func (c *Consumer) saveAndClaim(ctx context.Context) (claimed bool, _ error) {
	ctx, cancel := c.bounded(ctx)
	defer cancel()
	if err := c.save(ctx); err != nil {
		return false, err
	}
	return c.hub.outbox.ClaimReader(ctx, c.Name, c.Owner)
}

func (c *Consumer) save(ctx context.Context) (err error) {
	if reached := c.reached.Load(); reached > c.saved {
		if err = c.hub.outbox.SaveCursor(ctx, c.Name, reached); err == nil {
			c.saved = reached
		}
	}
	return err
}

// bounded limits a wait for the store, so that a node which is cut off from it stops before
// another takes over.
func (c *Consumer) bounded(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, min(max(c.Lease/2, syncEvery), engine.StoreTimeout))
}

// sleep returns early if ctx ends.
func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
