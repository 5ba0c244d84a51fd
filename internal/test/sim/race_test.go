//go:build race

package sim

// A seed takes seven times as long under the race detector.
const raceEnabled, quickSeeds = true, 20
