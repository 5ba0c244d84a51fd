package main

import (
	"errors"
	"math"
	"strings"

	"github.com/dustin/go-humanize"
)

// leastMemory is about what a server needs to take one message of the largest size.
const leastMemory = 128 << 20

func parseMemory(text string) (int64, error) {
	// In "1,5GB" the comma would be dropped.
	bytes, err := humanize.ParseBytes(strings.TrimSpace(text))
	if err != nil || strings.Contains(text, ",") || bytes < leastMemory || bytes > math.MaxInt64 {
		return 0, errors.New("give a size of at least 128MiB with its unit, such as 512MiB or 2GiB")
	}
	return int64(bytes), nil
}
