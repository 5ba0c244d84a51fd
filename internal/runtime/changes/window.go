package changes

import (
	"context"
	"errors"
	"math/rand/v2"
	"strings"
	"sync"
	"time"

	"github.com/steerway/steerway/event"
)

const (
	// windowSize bounds how far a consumer reads past its oldest unhandled change. A change
	// has at most 4 KiB.
	windowSize = 1000
	// Parallel bounds the changes that a consumer handles at once. One that waits for a retry
	// counts, so a receiver that is down gets few requests however long the backlog is.
	Parallel = 16

	firstRetry        = time.Second
	longestRetry      = 5 * time.Minute
	longestRetryAfter = time.Hour
)

// A window holds the changes from a consumer's oldest unhandled one to the last that it has
// read. It handles those of one root session and its subagents in order, and those of
// different roots side by side.
type window struct {
	consumer *Consumer
	handlers sync.WaitGroup
	// room has a token for each of tasks, and slots one for each that is being handled.
	room, slots chan struct{}

	mu sync.Mutex
	// tasks are in the order of the stream. The first is never done.
	tasks []*task
	// latest has the last unfinished task of each root session.
	latest map[string]*task
}

// A task is the handling of one change.
type task struct {
	change event.FleetChange
	root   string
	// cursor is how far the consumer has come once this task and all before it are done.
	cursor int64
	done   bool
	// finished is closed when done is set.
	finished chan struct{}
}

func newWindow(c *Consumer) *window {
	return &window{consumer: c, room: make(chan struct{}, windowSize), slots: make(chan struct{}, Parallel), latest: map[string]*task{}}
}

// add starts to handle a change, once the window has room for it.
func (w *window) add(ctx context.Context, change event.FleetChange) error {
	cursor, err := ParseCursor(change.Cursor)
	if err != nil {
		return err
	}
	if change.Type == event.FleetCheckpoint {
		w.skipTo(cursor)
		return nil
	}
	select {
	case w.room <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	t := &task{change: change, cursor: cursor, finished: make(chan struct{})}
	t.root, _, _ = strings.Cut(change.Session, "~")

	w.mu.Lock()
	defer w.mu.Unlock()
	previous := w.latest[t.root]
	w.tasks, w.latest[t.root] = append(w.tasks, t), t
	w.handlers.Go(func() { w.run(ctx, t, previous) })
	return nil
}

// skipTo passes over changes that the consumer did not ask for.
func (w *window) skipTo(cursor int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.tasks) == 0 {
		w.consumer.reached.Store(cursor)
	} else {
		w.tasks[len(w.tasks)-1].cursor = cursor
	}
}

func (w *window) run(ctx context.Context, t, previous *task) {
	if previous != nil {
		select {
		case <-previous.finished:
		case <-ctx.Done():
			return
		}
	}
	select {
	case w.slots <- struct{}{}:
		defer func() { <-w.slots }()
	case <-ctx.Done():
		return
	}
	for backoff := firstRetry; ctx.Err() == nil; backoff = min(2*backoff, longestRetry) {
		err := w.consumer.Handle(ctx, t.change)
		if err == nil {
			w.finish(t)
			return
		}
		if ctx.Err() == nil {
			wait := retryWait(backoff, err)
			w.consumer.Failed.Add(1)
			w.consumer.Logger.Warn("could not deliver a change", "session", t.change.Session, "type", t.change.Type, "error", err, "retry_in", wait.String())
			sleep(ctx, wait)
		}
	}
}

// retryWait returns from half of backoff to all of it, or longer if err asks for that.
func retryWait(backoff time.Duration, err error) time.Duration {
	wait := backoff/2 + rand.N(backoff/2) //nolint:gosec // jitter is no secret
	var asking interface{ RetryAfter() time.Duration }
	if errors.As(err, &asking) {
		wait = max(wait, min(asking.RetryAfter(), longestRetryAfter))
	}
	return wait.Round(time.Millisecond)
}

func (w *window) finish(t *task) {
	w.mu.Lock()
	defer w.mu.Unlock()
	t.done = true
	close(t.finished)
	if w.latest[t.root] == t {
		delete(w.latest, t.root)
	}
	for len(w.tasks) > 0 && w.tasks[0].done {
		w.consumer.reached.Store(w.tasks[0].cursor)
		w.tasks = w.tasks[1:]
		<-w.room
	}
	w.consumer.Handled.Add(1)
}

func (w *window) oldest() time.Time {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.tasks) == 0 {
		return time.Time{}
	}
	return w.tasks[0].change.Time
}
