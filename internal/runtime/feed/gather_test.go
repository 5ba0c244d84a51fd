package feed

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestNoCrowdMakesAPauseLongerThanAQuarterSecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var g Gatherer
		var longest time.Duration
		for range 100_000 {
			longest = max(longest, g.pause())
		}
		time.Sleep(300 * time.Millisecond)
		if later := g.pause(); longest != 250*time.Millisecond || later > 0 {
			t.Errorf("the longest pause is %v, and one after the crowd has left is %v", longest, later)
		}
	})
}
