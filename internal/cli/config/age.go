package config

import (
	"fmt"
	"regexp"
	"strings"
	"time"
)

var monthsOrMinutes = regexp.MustCompile(`^[\d.]+m$`)

// ParseAge reads a duration that may be long. An empty one is zero.
func ParseAge(text string) (time.Duration, error) {
	age := strings.ToLower(strings.ReplaceAll(text, " ", ""))
	if age == "" {
		return 0, nil
	}
	if monthsOrMinutes.MatchString(age) {
		return 0, fmt.Errorf("%q could be months or minutes; give days, such as 30d, or put hours first, as in 0h30m", text)
	}
	d, err := ParseDuration(age)
	if err != nil || d < 0 {
		return 0, fmt.Errorf("%q is not an age; give one such as 30d or 12h", text)
	}
	return d, nil
}

// retention reads how long something is kept. It refuses a zero, which could mean either
// "not at all" or "for ever".
func retention(into *time.Duration) reader {
	return func(n node) (err error) {
		if *into, err = ParseAge(n.Value); err != nil || *into < time.Second {
			return n.errorf("%s must be an age of at least 1s, such as 7d, 12h or 0h30m", n.what)
		}
		return nil
	}
}
