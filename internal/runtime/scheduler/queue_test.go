package scheduler

import (
	"fmt"
	"testing"
	"time"

	"github.com/steerway/steerway/store"
)

func TestAFullQueueDropsTheNewestOfItsLongestLane(t *testing.T) {
	s := New(Config{MaxWorkers: 1})
	defer s.cancel()
	for i := range maxQueued + 1 {
		s.waiting.add(store.Head{ID: fmt.Sprint(i), Tenant: "greedy", Due: time.Unix(int64(i), 0)})
	}
	s.waiting.add(store.Head{ID: "quiet", Tenant: "quiet", Due: time.Unix(2*maxQueued, 0)})
	if s.Waiting() != maxQueued || s.waiting.byID[fmt.Sprint(maxQueued-1)] != nil {
		t.Errorf("the queue has %d sessions; want %d, without the greedy tenant's newest", s.Waiting(), maxQueued)
	}
	for _, want := range []string{"0", "quiet", "1", "2"} {
		if head, _, _ := s.waiting.pop(&s.shares); head.ID != want {
			t.Fatalf("the next session is %q, want %q", head.ID, want)
		}
	}
}
