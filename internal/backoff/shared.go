package backoff

import (
	"crypto/sha256"
	"runtime"
	"sync"
	"time"
	"weak"
)

// Name is what an operator knows a limiter by. It holds no secret.
type Name struct{ Host, Model string }

type key struct {
	Name
	account [sha256.Size]byte
}

// shared has the limiters of this process. Each lasts as long as a model that uses it.
var shared = struct {
	sync.Mutex
	limiters map[key]weak.Pointer[Limiter]
}{limiters: map[key]weak.Pointer[Limiter]{}}

// For returns the process's limiter for a model at a host. Hosts limit each account apart,
// so callers share a limiter only if account, which may hold secrets, is the same too.
func For(name Name, account string) *Limiter {
	k := key{name, sha256.Sum256([]byte(account))}
	shared.Lock()
	defer shared.Unlock()
	l := shared.limiters[k].Value()
	if l == nil {
		l = &Limiter{places: map[string]place{}, lastAdmitted: map[string]time.Time{}, pace: pace{failing: map[string]failingSession{}}}
		shared.limiters[k] = weak.Make(l)
		runtime.AddCleanup(l, dropUnused, k)
	}
	return l
}

func dropUnused(k key) {
	shared.Lock()
	defer shared.Unlock()
	if shared.limiters[k].Value() == nil {
		delete(shared.limiters, k)
	}
}

// Status is the state of the back-off from one model at one host.
type Status struct {
	// Slowed says that requests are being paced.
	Slowed bool
	// Waiting counts the sessions that have a place in the queue.
	Waiting int
}

// Statuses returns the status of each model that this process uses, over all its accounts.
func Statuses() map[Name]Status {
	shared.Lock()
	defer shared.Unlock()
	all := map[Name]Status{}
	for k, pointer := range shared.limiters {
		if l := pointer.Value(); l != nil {
			one, sum := l.status(), all[k.Name]
			all[k.Name] = Status{Slowed: sum.Slowed || one.Slowed, Waiting: sum.Waiting + one.Waiting}
		}
	}
	return all
}

func (l *Limiter) status() Status {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sweep(time.Now())
	return Status{Slowed: l.pace.isSlowed(), Waiting: len(l.places)}
}
