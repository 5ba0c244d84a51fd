// Package sim holds the seeded simulator, which is all tests. It runs three real
// runtimes on one store, under a clock of its own, while clients send and faults
// strike. Then it ends the faults and demands that every session finish.
//
//	go test ./internal/test/sim -run Seeds -seeds 100000 -timeout 0
//	go test ./internal/test/sim -run Seeds -seed 42 -seeds 1 -count 20 -steps
//
// Sessions delegate, also to external workers, and the gate is checked across each
// whole tree: see gate_test.go.
//
// Seeds run one at a time. To use more processors, give each process a range.
//
// The seed decides what clients, models and tools do, every fault, and when each
// call of the store is applied and answered. It does not decide the order in
// which one node's goroutines run between two such moments, nor Go's choice in a
// select or a map. On one processor that rarely matters, and TestReplay counts
// how rarely. The race detector shuffles goroutines on purpose, so a failure
// that it found may need -race and a larger -count to be seen again.
//
// A frozen node gets no answer from the store, the bus, a model or a tool, but
// its timers still fire. All nodes share one clock.
package sim
