// Package sim holds the seeded simulator, which is all tests. It runs three real
// runtimes on one store, under a clock of its own, while clients send and faults
// strike. Then it ends the faults and demands that every session finish.
//
//	go test ./internal/test/sim -run Seeds -seeds 100000 -timeout 0
//	go test ./internal/test/sim -run Seeds -seed 42 -seeds 1 -count 100 -failfast -steps
//
// Sessions delegate, also to external workers, and the gate is checked across each
// whole tree: see gate_test.go. What waits for a time is checked in timers_test.go,
// deferred calls in deferred_test.go, and the stream of changes in changes_test.go.
//
// Seeds run one at a time. To use more processors, give each process a range.
//
// The seed decides what clients, models and tools do, every fault, and when each
// call of the store is applied and answered. It does not decide the order in
// which one node's goroutines run between two such moments, nor Go's choice in a
// select or a map. Each step has its own dice, so such a choice seldom changes what
// is stored; TestReplay counts how seldom. The command that a failure prints runs
// the seed until it fails again, at most 100 times. The race detector shuffles
// goroutines on purpose, so a failure that it found may need -race too.
//
// A frozen node gets no answer from the store, the bus, a model or a tool, but
// its timers still fire. Each run of a node has its own clock, which may be two
// seconds off but does not drift: see skew_test.go.
package sim
