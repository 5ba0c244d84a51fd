// Package scenario holds only tests: whole conversations, races and crashes,
// driven through the public Go API on a real store.
//
// Each runs under testing/synctest, so its waits take no real time, and a
// goroutine that it leaves blocked fails it.
package scenario
