// The simulator adds this file to Go's runtime. See overlay_test.go.

package runtime

import (
	"internal/runtime/maps"
	"internal/runtime/math"
	_ "unsafe" // for go:linkname
)

// seeded is the source of every choice in a synctest bubble. It needs no lock, since the
// simulator has one processor and nothing is preempted.
var seeded struct {
	state uint64
	// shuffles says that a woken goroutine may go to either end of the run queue.
	shuffles bool
}

// SeedChoices decides the choices that the runtime makes in the next bubble.
func SeedChoices(seed uint64) {
	seeded.state = seed
	seeded.shuffles = nextChoice()&1 == 0
}

//go:nosplit
func nextChoice() uint64 {
	seeded.state += 0x9e3779b97f4a7c15
	hi, lo := math.Mul64(seeded.state, seeded.state^0xd1342543de82ef95)
	maps.StartOfRange = hi + lo
	return hi ^ lo
}

// choose serves select and math/rand/v2. Goroutines outside the bubble run at times that the
// seed does not decide, so they must not use up its numbers.
//
//go:linkname choose
func choose() uint64 {
	if getg().bubble == nil {
		return rand()
	}
	return nextChoice()
}

// mayRunNext reports whether a woken goroutine goes to the front of the run queue. One from
// outside the bubble never does, since it would push another to the back.
//
//go:nosplit
func mayRunNext(gp *g) bool {
	return gp.bubble != nil && (!seeded.shuffles || nextChoice()&1 == 0)
}

// channelsMade numbers the channels, so that their order does not depend on their addresses.
var channelsMade uintptr
