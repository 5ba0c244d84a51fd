package memory_test

import (
	"testing"
	"testing/synctest"

	"github.com/steerway/steerway/internal/runtime/memory"
)

// unit is the data that takes 1 MiB of a budget.
const unit = 256 << 10

func TestEachTenantLeavesRoomForTheNext(t *testing.T) {
	budget := memory.NewBudget(16 << 20)
	for i, want := range []int{8, 4, 2, 1, 1, 0} {
		got := 0
		for budget.Account(string(rune('a'+i)), 0).TryReserve(unit) {
			got++
		}
		if got != want {
			t.Errorf("tenant %d got %d MiB, want %d", i, got, want)
		}
	}
}

func TestSmallClaimsDoNotStarveALargeOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		budget := memory.NewBudget(4 << 20)
		var held []*memory.Account
		for range 3 {
			held = append(held, budget.Account("", 0))
			held[len(held)-1].TryReserve(unit)
		}
		reserved := make(chan error)
		go func() { reserved <- budget.Account("large", 0).Reserve(t.Context(), 100*unit) }()
		synctest.Wait()

		passed := 0
		for small := budget.Account("small", 0); passed < 100 && small.TryReserve(unit); passed++ {
			small.Release()
		}
		if passed != 5 {
			t.Errorf("%d MiB passed the large claim, want one more than the budget", passed)
		}
		held[0].Release()
		if err := <-reserved; err != nil {
			t.Fatal(err)
		}
	})
}
