//go:build !linux && !darwin

package peers

import "time"

func now() time.Time { return time.Now() }
