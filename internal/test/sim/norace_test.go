//go:build !race

package sim

const raceEnabled, quickSeeds = false, 100
