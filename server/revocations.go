package server

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/store"
)

const (
	// revocationsAge is how old a replica's copy of the list may be when a request is admitted.
	revocationsAge = time.Second
	// revocationsPoll is the time between reads of the list while a scoped token has a stream open.
	revocationsPoll = 500 * time.Millisecond
	// revocationsTimeout bounds one read of the list, with its wait for another's.
	revocationsTimeout = 10 * time.Second
)

var errRevoked = event.ErrUnauthorized.Errorf("the token was revoked; get a new one")

// revocations is a replica's copy of the store's list of revoked tokens.
//
// A revocation's time is later than that of every revocation before it, and a token carries
// the time of the last revocation before it was made. Revocations with a later time end it.
// The order thus comes from the store, and the replicas' clocks need not agree. A count would
// order them too, but would start again in a database that was restored from a backup.
type revocations struct {
	rt *steerway.Runtime
	// reading is a lock that a context can give up on. Its holder reads the store.
	reading chan struct{}
	// count is how many entries the store's list had at the last read, and last is the last of
	// them. Only the holder of reading uses them.
	count int
	last  store.Revocation

	mu sync.Mutex
	// readAt is when the last successful read began.
	readAt time.Time
	// latest is the latest time in the list, and byName that for each name and prefix.
	// Both are in microseconds since 1970.
	latest int64
	byName map[string]map[string]int64
	// watches are the open streams and long-polls of scoped tokens. A poll runs while
	// there are any, and stopPoll ends it.
	watches  map[*revocationWatch]struct{}
	stopPoll context.CancelFunc
}

type revocationWatch struct {
	caller caller
	end    func()
}

func newRevocations(rt *steerway.Runtime) *revocations {
	return &revocations{rt: rt, reading: make(chan struct{}, 1), byName: map[string]map[string]int64{}, watches: map[*revocationWatch]struct{}{}}
}

// progress returns readAt and latest.
func (r *revocations) progress() (readAt time.Time, latest int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.readAt, r.latest
}

// refresh reads the list's new entries, unless the copy is younger than maxAge, and ends the
// streams that they revoke. It returns the latest time in the list.
func (r *revocations) refresh(ctx context.Context, maxAge time.Duration) (int64, error) {
	oldest := time.Now().Add(-maxAge)
	if readAt, latest := r.progress(); readAt.After(oldest) {
		return latest, nil
	}
	ctx, cancel := context.WithTimeout(ctx, revocationsTimeout)
	defer cancel()
	tooSlow := event.ErrUnavailable.Errorf("the list of revoked tokens could not be read in time; repeat the request")
	select {
	case r.reading <- struct{}{}:
		defer func() { <-r.reading }()
	case <-ctx.Done():
		return 0, tooSlow
	}
	if readAt, latest := r.progress(); readAt.After(oldest) {
		return latest, nil
	}
	began := time.Now()
	entries, err := r.readNew(ctx)
	switch {
	case err == nil:
		return r.add(entries, began), nil
	case ctx.Err() != nil:
		return 0, tooSlow
	}
	return 0, err
}

// readNew returns the entries that the copy may lack. A failover or a restore can take back the
// end of the list, and new entries then get places that have been read. So the last entry is
// read again, and if it is gone, the whole list is.
func (r *revocations) readNew(ctx context.Context) ([]store.Revocation, error) {
	known := r.count
	entries, err := r.rt.Revocations(ctx, max(0, known-1))
	switch {
	case err != nil, known == 0:
	case len(entries) > 0 && entries[0].Name == r.last.Name && entries[0].Prefix == r.last.Prefix && entries[0].At.Equal(r.last.At):
		entries = entries[1:]
	default:
		known = 0
		entries, err = r.rt.Revocations(ctx, 0)
	}
	if err != nil {
		return nil, err
	}
	if r.count = known + len(entries); len(entries) > 0 {
		r.last = entries[len(entries)-1]
	}
	return entries, nil
}

func (r *revocations) add(entries []store.Revocation, readAt time.Time) (latest int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.readAt = readAt
	if len(entries) == 0 {
		return r.latest
	}
	for _, e := range entries {
		if r.byName[e.Name] == nil {
			r.byName[e.Name] = map[string]int64{}
		}
		r.byName[e.Name][e.Prefix] = max(r.byName[e.Name][e.Prefix], e.At.UnixMicro())
		r.latest = max(r.latest, e.At.UnixMicro())
	}
	for w := range r.watches {
		if r.revokesLocked(w.caller) {
			w.end()
		}
	}
	return r.latest
}

// revokes reports whether the copy, as it stands, ends the caller's token.
func (r *revocations) revokes(c caller) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return c.revocable && r.revokesLocked(c)
}

func (r *revocations) revokesLocked(c caller) bool {
	for prefix, at := range r.byName[c.Name] {
		if at > c.madeAfter && strings.HasPrefix(c.Prefix, prefix) {
			return true
		}
	}
	return false
}

// watch calls end when the caller's token is revoked, until the function that it returns is called.
func (r *revocations) watch(c caller, end func()) (unwatch func()) {
	if !c.revocable {
		return func() {}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.revokesLocked(c) {
		end()
	}
	if len(r.watches) == 0 {
		var ctx context.Context
		ctx, r.stopPoll = context.WithCancel(context.Background())
		go r.poll(ctx)
	}
	w := &revocationWatch{caller: c, end: end}
	r.watches[w] = struct{}{}
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if delete(r.watches, w); len(r.watches) == 0 {
			r.stopPoll()
		}
	}
}

func (r *revocations) poll(ctx context.Context) {
	ticker := time.NewTicker(revocationsPoll)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			// A failed read is made again at the next tick. A read is not cut short with
			// the poll, as that would cost the store a connection.
			_, _ = r.refresh(context.WithoutCancel(ctx), revocationsPoll/2)
		case <-ctx.Done():
			return
		}
	}
}

// checkRevoked refuses a token that was revoked, or that cannot be checked.
func (x *exchange) checkRevoked() error {
	if !x.caller.revocable {
		return nil
	}
	list, ctx := x.server.revocations, x.ctx
	readAt, _ := list.progress()
	// A stop must reach this node's calls while the database is down, so an old copy will do.
	oldCopyWillDo := x.isStop && !readAt.IsZero()
	if oldCopyWillDo {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, revocationsAge)
		defer cancel()
	}
	_, err := list.refresh(ctx, revocationsAge)
	switch {
	case list.revokes(x.caller):
		return errRevoked
	case oldCopyWillDo:
		return nil
	}
	return err
}

func revokeTokens(x *exchange, req event.Revocation) error {
	g, err := checked(event.Grant{Name: strings.TrimSpace(req.Name), Prefix: req.Prefix})
	if err != nil {
		return err
	}
	latest, err := x.server.revocations.refresh(x.ctx, 0)
	if err != nil {
		return err
	}
	at := time.UnixMicro(max(time.Now().UnixMicro(), latest+1))
	if err := x.server.rt.AddRevocation(x.ctx, store.Revocation{Name: g.Name, Prefix: g.Prefix, At: at}); err != nil {
		return err
	}
	x.server.logger.Info("tokens revoked", "name", g.Name, "prefix", g.Prefix)
	if _, err := x.server.revocations.refresh(x.ctx, 0); err != nil {
		return err
	}
	x.begin(http.StatusNoContent)
	return nil
}
