package engine

// GrowStack gives a new goroutine the stack that a commit needs while it has little
// to copy. Growing it on the way down, by doubling, cost a twentieth of a step.
func GrowStack() { needFrame(false) }

// needFrame has a large frame. It fills that only if it is told to, which it never is.
//
//go:noinline
func needFrame(fill bool) {
	if fill {
		var frame [12 << 10]byte
		keep(frame[:])
	}
}

//go:noinline
func keep([]byte) {}
