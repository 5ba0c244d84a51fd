package changes

import (
	"fmt"
	"strconv"

	"github.com/steerway/steerway/event"
)

// FormatCursor gives a store's cursor the form that readers see. It has a fixed length, so
// that a seq, or a cursor that was cut short, is not taken for one.
func FormatCursor(place int64) string { return fmt.Sprintf("c%016x", place) }

// ParseCursor is the inverse of FormatCursor.
func ParseCursor(cursor string) (int64, error) {
	place, err := strconv.ParseUint(cursor[min(1, len(cursor)):], 16, 63)
	if err != nil || FormatCursor(int64(place)) != cursor {
		return 0, event.ErrInvalid.Errorf("%.40q is not a cursor; give that of a change, or start, or none to begin now", cursor)
	}
	return int64(place), nil
}
