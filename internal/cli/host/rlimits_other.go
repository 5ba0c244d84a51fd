//go:build !linux

package host

import "github.com/KimMachineGun/automemlimit/memlimit"

// resourceLimits returns none, since other systems differ in what they apply them to.
func resourceLimits() []memlimit.Provider { return nil }
