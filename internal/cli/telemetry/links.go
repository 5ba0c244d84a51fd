package telemetry

import (
	"context"
	"crypto/sha256"
	"net/http"
	"strings"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
)

// A request's traceparent reaches a turn in three moves: BeforeStore files it under the
// message's text, inbox.accepted under the message's ID, and inbox.delivered under the turn.

// textKey names a message that has no ID yet.
type textKey struct {
	session string
	digest  [sha256.Size]byte
}

func newTextKey(session, text string) textKey {
	return textKey{session, sha256.Sum256([]byte(strings.TrimSpace(text)))}
}

// messageKey names a message in an inbox.
type messageKey struct{ session, id string }

// WithTraceparent returns the request with its traceparent, if it has a valid one, in its context.
func WithTraceparent(r *http.Request) *http.Request {
	return r.WithContext(propagation.TraceContext{}.Extract(r.Context(), propagation.HeaderCarrier(r.Header)))
}

// BeforeStore is a runtime's Config.BeforeStore, the one hook that sees a message together
// with its request's context. It notes the sender's span, and changes nothing.
func (t *Tracer) BeforeStore(ctx context.Context, in *steerway.Incoming) error {
	key, sender := newTextKey(in.Session, in.Text), trace.SpanContextFromContext(ctx)
	t.mu.Lock()
	defer t.mu.Unlock()
	if sender.IsValid() {
		// The tracestate is left out, since a client could fill it with kilobytes.
		remember(t.sent, key, sender.WithTraceState(trace.TraceState{}))
	} else {
		delete(t.sent, key) // an earlier request with the same text may have been refused
	}
	return nil
}

// noteAccepted files the span of a message's sender under the message's ID.
func (t *Tracer) noteAccepted(session string, message *event.InboxAccepted) {
	texts := []string{message.Text}
	for _, part := range message.Parts {
		texts = append(texts, part.Text)
	}
	for _, text := range texts {
		if sender, found := take(t.sent, newTextKey(session, text)); found {
			remember(t.pending, messageKey{session, message.ID}, sender)
		}
	}
}

// linkDelivered links a turn to the sender of a message that it has read.
func (t *Tracer) linkDelivered(turn *openSpan, message messageKey) {
	if sender, found := take(t.pending, message); found && len(turn.links) < maxLinks {
		turn.links = append(turn.links, trace.Link{SpanContext: sender})
	}
}
