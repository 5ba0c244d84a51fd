package engine

// GrowStack gives a new goroutine the stack that a commit needs while it has little
// to copy. Growing it on the way down, by doubling, cost a twentieth of a step.
//
//go:noinline
func GrowStack() {
	var frame [12 << 10]byte
	keep(frame[:])
}

//go:noinline
func keep([]byte) {}
