package sqlite

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"github.com/steerway/steerway/store"
)

const (
	// A probe writes probeBytes, so that it does not pass where only a tiny commit would.
	probeBytes = 256 << 10
	// A probe's write answers later probes for trustProbeFor.
	trustProbeFor = time.Second
)

// health is what a store knows of whether it can write.
type health struct {
	mu sync.Mutex
	// failure is that of a write, until a probe has succeeded.
	failure error
	// probed is when a probe last wrote, or zero if a delete has made room since.
	probed time.Time
}

func (h *health) record(err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !errors.Is(err, context.Canceled) && !errors.Is(err, context.DeadlineExceeded) {
		h.failure = err
	}
}

// claimProbe reports whether the caller should try a write.
func (h *health) claimProbe(littleRoom bool) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.failure == nil && !littleRoom || time.Since(h.probed) < trustProbeFor {
		return false
	}
	h.probed = time.Now()
	return true
}

func (h *health) verdict() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.failure
}

func (h *health) expireProbe() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.probed = time.Time{}
}

// Probe implements [store.Prober]. It writes only after a write has failed or while the
// disk is nearly full, and then at most once a second.
func (s *Store) Probe(ctx context.Context) error {
	free, unknown := freeSpace(filepath.Dir(s.reserve.database))
	if s.health.claimProbe(unknown == nil && free < probeBytes) {
		// No session has the log 0.
		s.health.record(s.transact(ctx, func(ctx context.Context) error {
			_, err := s.writer.conn.ExecContext(ctx, "INSERT INTO keyed VALUES (0, 'probe', zeroblob(?)); DELETE FROM keyed WHERE log = 0", probeBytes)
			return err
		}))
	}
	err := s.health.verdict()
	if isFull(err) {
		return fmt.Errorf("%w: %w", store.ErrFull, s.failed("write to", err))
	}
	return s.failed("write to", err)
}
