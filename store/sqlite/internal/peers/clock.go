//go:build linux || darwin

package peers

import (
	"time"

	"golang.org/x/sys/unix"
)

// now reads a clock that all processes share, that nobody sets, and that stands
// still while the machine sleeps. By the wall clock, the first process to wake
// would find that every other one's lease had run out.
func now() time.Time {
	var sinceBoot unix.Timespec
	_ = unix.ClockGettime(awakeClock, &sinceBoot) // It fails only for an unknown clock.
	// Every file system can store a time in 2001.
	return time.Unix(1e9, sinceBoot.Nano())
}
