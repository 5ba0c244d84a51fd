// Package sim holds the seeded simulator, which is all tests. It runs three real
// runtimes on one store, under a clock of its own, while clients send and faults
// strike. Then it ends the faults and demands that every session finish.
//
//	go test ./internal/sim -run Seeds -seeds 100000
//	go test ./internal/sim -run Seeds -seed 42 -seeds 1 -count 20 -steps
//
// The seed decides what clients, models and tools do, every fault, and when each
// call of the store is applied and answered. It does not decide the order in
// which one node's goroutines run between two such moments, nor Go's choice in a
// select or a map. So a seed usually, but not always, takes the same course
// again: repeat it with -count. TestReplay says how often it does.
package sim
