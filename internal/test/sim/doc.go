// Package sim holds the seeded simulator, which is all tests. It runs three real
// runtimes on one store, under a clock of its own, while clients send and faults
// strike. Then it ends the faults and demands that every session finish.
//
//	go test ./internal/test/sim -run Seeds -seeds 100000 -timeout 0 -v
//	go test ./internal/test/sim -run Seeds -seed 42 -steps
//
// Sessions delegate, also to external workers, and the gate is checked across each
// whole tree: see gate_test.go. What waits for a time is checked in timers_test.go,
// deferred calls in deferred_test.go, and the stream of changes in changes_test.go.
//
// The seed decides what clients, models and tools do, every fault, and when each call of the
// store is applied and answered. Go's runtime has choices of its own: which goroutine runs
// next, the case of a select, the order of a map, and random ids. So a run that names its seeds
// is built on a patched runtime, in which the seed and a second number, the schedule, decide
// those too: see overlay_test.go. batch_test.go shares such a run among processes, and checks
// that seeds replay.
//
// A frozen node gets no answer from the store, the bus, a model or a tool, but
// its timers still fire. Each run of a node has its own clock, which may be two
// seconds off but does not drift: see skew_test.go.
package sim
