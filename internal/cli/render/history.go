package render

import (
	"strings"
	"time"

	"github.com/steerway/steerway/event"
)

// A summary is folded to its first lines.
const (
	summaryLines = 3
	summaryWidth = 90
)

func (t *Timeline) showHistory(e event.Event) {
	switch b := e.Body.(type) {
	case *event.CompactionRequested:
		t.linef("· compaction requested")
	case *event.CompactionStarted:
		t.linef("· compacting: the model is summarising the oldest part of the conversation")
	case *event.CompactionFinished:
		t.linef("· compacted to about %s; the model now has this summary:", Count(b.Tokens, "token"))
		t.showSummary(b.Summary)
	case *event.CompactionFailed:
		switch {
		case !b.RetryAt.IsZero():
			t.linef("! not compacted: %s; trying again in %v", b.Reason, untilRetry(e, b.RetryAt))
		case b.Again:
			t.linef("! not compacted: %s; trying again", b.Reason)
		default:
			t.linef("! not compacted: %s", b.Reason)
		}
	case *event.HistoryRedacted:
		t.linef("· %s redacted: the model no longer sees it", b.ID)
	}
}

func (t *Timeline) showSummary(summary string) {
	lines := strings.FieldsFunc(summary, func(r rune) bool { return r == '\n' })
	for _, line := range lines[:min(len(lines), summaryLines)] {
		t.linef("%s%s", modelMargin, Line(line, summaryWidth))
	}
	if more := len(lines) - summaryLines; more > 0 {
		t.linef("  (%s, in the console and in watch --json)", Count(more, "more line"))
	}
}

func untilRetry(e event.Event, at time.Time) time.Duration {
	return at.Sub(e.Time).Round(100 * time.Millisecond)
}
