package steerway

import (
	"context"
	"time"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/runtime/changes"
)

// ConsumerConfig says which changes a [Consumer] gets, and what it does with them.
type ConsumerConfig struct {
	// Name identifies the consumer across restarts and runtimes. It has 1 to 512 bytes.
	Name string
	// Prefix and Types select changes as in an [event.ChangeQuery].
	Prefix string
	Types  []string
	// Handle is called with each change until it returns nil, and must return soon after ctx
	// ends. The changes of a session and its subagents come one at a time, in order; up to 16
	// sessions' are handled at once. The waits between tries grow from a second to five minutes.
	// An error with the method RetryAfter() time.Duration lengthens one, up to an hour.
	Handle func(ctx context.Context, change event.FleetChange) error
}

const maxConsumerName = 512

// Consumer is a reader of [Runtime.Changes] whose cursor the store keeps.
type Consumer struct{ inner *changes.Consumer }

// Consume hands each change to config.Handle at least once, until the runtime closes. A new
// name begins with the changes that follow this call, and a known one goes on where it left
// off. ctx bounds only the start. Package webhook uses this to post changes to a URL.
//
// Among the runtimes of one store that consume under a name, one at a time does the work.
// Another takes over when that one closes, or its [Config.Lease] ends. After a crash, some
// changes are handled again. Changes that expire unread are logged as an error, and counted.
func (rt *Runtime) Consume(ctx context.Context, config ConsumerConfig) (*Consumer, error) {
	if config.Name == "" || len(config.Name) > maxConsumerName || config.Handle == nil {
		return nil, event.ErrInvalid.Errorf("a consumer needs a Name of 1 to %d bytes, and a Handle", maxConsumerName)
	}
	inner, err := rt.changes.Consume(ctx, changes.ConsumerConfig{
		Name: config.Name, Prefix: config.Prefix, Types: config.Types,
		Owner: rt.scheduler.Owner, Lease: rt.scheduler.Lease, Logger: rt.logger,
		Handle: func(ctx context.Context, change event.FleetChange) error {
			return rt.guard(change.Session, func() error { return config.Handle(ctx, change) })
		},
	})
	if err != nil {
		return nil, err
	}
	return &Consumer{inner}, nil
}

// ConsumerStatus is what a [Consumer] has done in this runtime.
type ConsumerStatus struct {
	// Active says that this runtime is the one that does the work.
	Active bool
	// Handled counts the changes that Handle took, and Failed the tries that it refused.
	Handled, Failed int64
	// Expired counts the changes, of any type and prefix, that expired before they were read.
	Expired int64
	// Lag is the age of the oldest change that was read and is not yet handled, or zero.
	Lag time.Duration
}

// Name returns the name that the consumer was given.
func (c *Consumer) Name() string { return c.inner.Name }

// Status is for metrics. It does not ask the store.
func (c *Consumer) Status() ConsumerStatus {
	status := ConsumerStatus{Handled: c.inner.Handled.Load(), Failed: c.inner.Failed.Load(), Expired: c.inner.Expired.Load()}
	var oldest time.Time
	if oldest, status.Active = c.inner.Oldest(); !oldest.IsZero() {
		status.Lag = max(0, time.Since(oldest))
	}
	return status
}
