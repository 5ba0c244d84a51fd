//go:build seeded

package sim

import "runtime"

// Only the runtime of overlay_test.go has this function.
func init() { seedChoices = runtime.SeedChoices }
