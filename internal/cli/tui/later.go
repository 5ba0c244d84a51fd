package tui

import (
	"errors"
	"strings"
	"time"
	"unicode"

	tea "charm.land/bubbletea/v2"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/cli/config"
)

var errLater = errors.New("/later takes a time to come and then the message, as in: /later 10m TEXT, /later 15:30 TEXT or /later 2030-01-31T09:00 TEXT")

func (m *model) sendLater(text string) (tea.Cmd, error) {
	end := strings.IndexFunc(text, unicode.IsSpace)
	if end < 0 {
		return nil, errLater
	}
	now, text, when := time.Now(), strings.TrimSpace(text[end:]), text[:end]
	at := parseWhen(when, now)
	// "/later 3:30 pm" would otherwise send "pm" at half past three in the morning, and "12:30 am" at midday.
	first := strings.ToLower(strings.NewReplacer(".", "", ",", "").Replace(strings.Fields(text)[0]))
	if !at.After(now) || strings.Contains(when, ":") && first == "pm" || strings.HasPrefix(when, "12:") && first == "am" {
		return nil, errLater
	}
	// So too, "/later 1h 30m" would send "30m" after an hour, "2d 9am" would not wait for nine, and "9:00 tomorrow" may mean today.
	if _, err := config.ParseDuration(when); err == nil && parseWhen(first, now).After(now) || first == "tomorrow" {
		return nil, errLater
	}
	if m.Link.Conn().Owner.Temporary() {
		m.thread.remark("· If this chat has ended by then, the message waits until you open this session again or start `steerway serve`.")
	}
	return nil, m.send(event.Message{Text: text, Mode: event.Followup, DeliverAt: at})
}

// parseWhen reads a delay, a time of day, or a date and time, in this machine's zone unless it
// names one. It returns the zero time for anything else.
func parseWhen(text string, now time.Time) time.Time {
	if delay, err := config.ParseDuration(text); err == nil {
		return now.Add(delay)
	}
	text = strings.ToUpper(text)
	for _, layout := range []string{"15:04", "3:04PM", "3PM"} {
		if clock, err := time.Parse(layout, text); err == nil {
			at := time.Date(now.Year(), now.Month(), now.Day(), clock.Hour(), clock.Minute(), 0, 0, now.Location())
			if !at.After(now) {
				at = at.AddDate(0, 0, 1)
			}
			return at
		}
	}
	for _, layout := range []string{"2006-01-02T15:04", "2006-01-02T15:04Z07:00", time.RFC3339} {
		if at, err := time.ParseInLocation(layout, text, now.Location()); err == nil {
			return at
		}
	}
	return time.Time{}
}
