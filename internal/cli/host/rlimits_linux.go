package host

import (
	"syscall"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// resourceLimits reads what "ulimit -d" and "ulimit -v" set.
func resourceLimits() (sources []memlimit.Provider) {
	for _, resource := range []int{syscall.RLIMIT_DATA, syscall.RLIMIT_AS} {
		sources = append(sources, func() (uint64, error) {
			var limit syscall.Rlimit
			err := syscall.Getrlimit(resource, &limit)
			return limit.Cur, err
		})
	}
	return sources
}
