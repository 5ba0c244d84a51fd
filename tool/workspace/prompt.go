package workspace

import (
	"context"
	"fmt"
	"maps"
	"runtime"
	"sync"
	"time"

	"github.com/steerway/steerway/event"
)

const promptFormat = `You work on the files of a workspace, with the tools that you are given. Read a file before you replace it, and change only what the task needs.

Workspace: %s
System: %s/%s
Date: %s (when this stretch of work began)`

const (
	// cacheLife is the longest that providers commonly keep a prompt that is not used.
	cacheLife = time.Hour
	// dateGrace is how long after midnight a busy session keeps the date of the day before.
	dateGrace = 6 * time.Hour
	maxDated  = 10_000 // sessions whose date is remembered
)

// Prompt makes a [steerway.Agent.MoreInstructions] that tells the model the session's
// workspace, the system and the date. Any change to the text empties the provider's prompt
// cache, so it holds no time of day, and a session that works through midnight keeps its
// date until it has rested for an hour, or until six in the morning. Relative paths in
// opts are taken from the current folder, now.
func Prompt(opts Options) func(context.Context, string, event.Settings) (string, error) {
	opts, optsErr := opts.absolute()
	dates := sessionDates{told: map[string]toldDate{}}
	return func(_ context.Context, session string, settings event.Settings) (string, error) {
		if optsErr != nil {
			return "", fmt.Errorf("find the workspace: %w", optsErr)
		}
		return fmt.Sprintf(promptFormat, printable(opts.dirOf(settings.Workspace)), runtime.GOOS, runtime.GOARCH, dates.of(session, time.Now())), nil
	}
}

// sessionDates remembers the date that each session was last told.
type sessionDates struct {
	mu   sync.Mutex
	told map[string]toldDate
}

type toldDate struct {
	date string
	at   time.Time
}

func (d *sessionDates) of(session string, now time.Time) string {
	const layout = "Monday, 2006-01-02"
	d.mu.Lock()
	defer d.mu.Unlock()
	date := now.Format(layout)
	last, known := d.told[session]
	if now.Sub(last.at) < cacheLife && last.date == now.Add(-dateGrace).Format(layout) {
		date = last.date
	}
	if !known && len(d.told) == maxDated {
		maps.DeleteFunc(d.told, func(_ string, told toldDate) bool { return now.Sub(told.at) >= cacheLife })
	}
	if known || len(d.told) < maxDated {
		d.told[session] = toldDate{date, now}
	}
	return date
}
