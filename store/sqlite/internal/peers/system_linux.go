package peers

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

const awakeClock = unix.CLOCK_MONOTONIC

// withShortPath calls f with a short path that leads to folder until f returns.
func withShortPath(folder string, f func(short string)) {
	if dir, err := os.Open(folder); err == nil {
		defer dir.Close()
		f(fmt.Sprint("/proc/self/fd/", dir.Fd()))
	}
}
