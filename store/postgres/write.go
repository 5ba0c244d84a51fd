package postgres

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/steerway/steerway/store"
)

// endWrite is the last statement of every transaction that writes. It fails, by a division
// by zero, if a newer version has migrated the tables beyond the schema that is filled in.
// It comes last so that it sees a migration whose locks the transaction has waited for.
const endWrite = "SELECT " + hasStandby + ", (SELECT max(version_id / 0) FROM steerway_migrations WHERE version_id > %d)"

const (
	// A write that worked answers probes for trustWriteFor. That is longer than the pause
	// between two renewals of the default lease, so a healthy node's probes write nothing.
	trustWriteFor = 5 * time.Second
	// A small write may fit on a disk that is full for a commit. So that refusal answers
	// probes for trustFullDiskFor, whatever is written meanwhile.
	trustFullDiskFor = 10 * time.Second
)

// write runs a batch as one transaction.
func (s *Store) write(ctx context.Context, pool *pgxpool.Pool, batch *pgx.Batch) error {
	batch.Queue(s.endWrite).QueryRow(func(row pgx.Row) error {
		var replicated bool
		err := row.Scan(&replicated, nil)
		if err == nil {
			s.server.replicated.Store(replicated)
		}
		return err
	})
	return s.use(ctx, pool, func(conn *pgx.Conn) error { return conn.SendBatch(ctx, batch).Close() })
}

// health is how a store's latest commits, renewals and barriers went.
type health struct {
	mu sync.Mutex
	// worked is when the latest succeeded, or zero if it failed.
	worked time.Time
	// full is the latest refusal by a full disk, and fullAt is its time.
	full   error
	fullAt time.Time
}

// record notes a write's outcome, and returns it.
func (h *health) record(err error) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case err == nil:
		h.worked = time.Now()
	case codeOf(err) == diskFull:
		h.worked, h.full, h.fullAt = time.Time{}, err, time.Now()
	case !errors.Is(err, context.Canceled):
		h.worked = time.Time{}
	}
	return err
}

// verdict reports whether the latest writes settle a probe, and if so with what.
func (h *health) verdict() (settled bool, _ error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if time.Since(h.fullAt) < trustFullDiskFor {
		return true, fmt.Errorf("%w: %w", store.ErrFull, h.full)
	}
	return time.Since(h.worked) < trustWriteFor, nil
}

// Probe implements [store.Prober]. It writes only if the store's latest commit or renewal
// has failed, or is over five seconds old.
func (s *Store) Probe(ctx context.Context) error {
	settled, err := s.health.verdict()
	if !settled {
		err = s.passBarrier(ctx)
	}
	return s.failed("write to", err)
}
