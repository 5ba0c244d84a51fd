package host

import (
	"math"
	"runtime/debug"
	"sync"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// givenGoLimit is GOMEMLIMIT, read before limitMemory replaces it. It is MaxInt64 if unset.
var givenGoLimit = sync.OnceValue(func() int64 { return debug.SetMemoryLimit(-1) })

// limitMemory returns the process's memory limit, which is given unless that is 0. It has
// the garbage collector work to stay below that.
func limitMemory(given int64) int64 {
	limit := given
	if limit == 0 {
		limit = givenGoLimit()
		for _, source := range append(resourceLimits(), memlimit.FromCgroup, memlimit.FromSystem) {
			// An error means that this system has no such limit, or does not tell it.
			if bytes, err := source(); err == nil && bytes > 0 {
				limit = min(limit, int64(min(bytes, math.MaxInt64)))
			}
		}
	}
	// The rest is for what Go does not count, such as SQLite's memory and gaps in the heap.
	debug.SetMemoryLimit(min(givenGoLimit(), limit/4*3))
	return limit
}
