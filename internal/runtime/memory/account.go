package memory

import (
	"context"
	"sync"
	"time"

	"github.com/steerway/steerway/event"
)

const (
	// Small is the most data that needs no room in a budget, and so never waits.
	Small = 64 << 10

	// copies is how many times over data is in memory at once: as it was read, decoded, and
	// encoded again, in base64 if it is an image.
	copies = 4
)

// ErrNoRoom refuses a request that has waited for memory in vain.
var ErrNoRoom = event.ErrUnavailable.Errorf("the server had no memory to spare for this request in time; repeat it")

// Account is what one request or turn holds of a budget. It is safe for concurrent use. A
// nil account holds nothing and never waits.
type Account struct {
	budget   *Budget
	tenant   string
	patience time.Duration

	mu   sync.Mutex
	held int64
}

// Account opens an empty account. Its waits end in a refusal after patience, unless that is 0.
func (b *Budget) Account(tenant string, patience time.Duration) *Account {
	return &Account{budget: b, tenant: tenant, patience: patience}
}

// costOf stops at half the budget, so that the largest piece of work runs too, and leaves room.
func (a *Account) costOf(data int) int64 {
	if data <= Small {
		return 0
	}
	return min(int64(data)*copies, a.budget.size/2)
}

// Reserve gives back what the account holds, and waits for room to handle so many bytes of
// data. Its error is ctx's, or ErrNoRoom once patience has run out.
func (a *Account) Reserve(ctx context.Context, data int) error {
	if a.TryReserve(data) {
		return nil
	}
	wait := ctx
	if a.patience > 0 {
		var cancel context.CancelFunc
		wait, cancel = context.WithTimeout(ctx, a.patience)
		defer cancel()
	}
	if a.take(wait, a.costOf(data)) {
		return nil
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	a.budget.countRefusal()
	return ErrNoRoom
}

// TryReserve is Reserve without the wait. After false, the account holds nothing.
func (a *Account) TryReserve(data int) bool {
	if a == nil || a.shrink(a.costOf(data)) {
		return true
	}
	a.Release()
	now, cancel := context.WithCancel(context.Background())
	cancel()
	return a.take(now, a.costOf(data))
}

// shrink reports whether the account held at least cost, and if so leaves it with that.
func (a *Account) shrink(cost int64) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if cost > a.held {
		return false
	}
	a.set(cost)
	return true
}

func (a *Account) take(ctx context.Context, cost int64) bool {
	if !a.budget.take(ctx, a.tenant, cost) {
		return false
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.held += cost
	return true
}

// Settle makes the account hold room for data that is already in memory. It never waits,
// so it may overdraw the budget.
func (a *Account) Settle(data int) {
	if a == nil {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.set(a.costOf(data))
}

// Release gives back what the account holds. The account may be used again.
func (a *Account) Release() { a.Settle(0) }

func (a *Account) set(cost int64) {
	if cost != a.held {
		a.budget.add(a.tenant, cost-a.held)
		a.held = cost
	}
}

type accountKey struct{}

// WithAccount has the large reads that are made under ctx reserve room in a, which may be
// nil. The caller releases a once it has written out what was read.
func WithAccount(ctx context.Context, a *Account) context.Context {
	return context.WithValue(ctx, accountKey{}, a)
}

// AccountOf returns the account of ctx, or nil.
func AccountOf(ctx context.Context) *Account {
	a, _ := ctx.Value(accountKey{}).(*Account)
	return a
}
