package telemetry

import (
	"context"
	"crypto/sha256"
	"fmt"

	"go.opentelemetry.io/otel/trace"
)

// spanKey names a turn, a step or a call of a session.
type spanKey struct {
	session    string
	turn, step int
	call       string
}

// stableIDs derives a span's IDs from the spanKey in its context. Every server then
// gives a turn the same IDs, so a turn that moves between servers stays one trace.
type stableIDs struct{}

func withKey(ctx context.Context, key spanKey) context.Context {
	return context.WithValue(ctx, stableIDs{}, key)
}

// NewIDs returns the IDs of a turn's span, which is the root of its trace.
func (stableIDs) NewIDs(ctx context.Context) (trace.TraceID, trace.SpanID) {
	key, _ := ctx.Value(stableIDs{}).(spanKey)
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %d %d %s", key.session, key.turn, key.step, key.call))
	return trace.TraceID(sum[:16]), trace.SpanID(sum[:8])
}

// NewSpanID returns the ID of a step's or a call's span.
func (ids stableIDs) NewSpanID(ctx context.Context, _ trace.TraceID) trace.SpanID {
	_, id := ids.NewIDs(ctx)
	return id
}
