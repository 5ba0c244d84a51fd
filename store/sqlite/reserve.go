package sqlite

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/steerway/steerway/store"
)

// A delete needs room on the disk: it writes a page of zeros to the log for each page that
// it frees. So a store holds some space in reserve, and gives it up only for a delete.

const (
	// The reserve is minReserve more than the size of the database, up to maxReserve.
	minReserve = 1 << 20
	maxReserve = 64 << 20
	// The reserve is adjusted whenever commits have written adjustEvery bytes.
	adjustEvery = 256 << 10
)

// reserve is space in a file that has no name, so that it ends with the process. Only
// the holder of the turn to write uses it.
type reserve struct {
	database string
	// file is nil while no space is held.
	file *os.File
	size int64
	// written is how much commits have written since the last adjustment.
	written int
	// short says that the disk had too little room for the last adjustment.
	short bool
}

// adjust enlarges the reserve to suit the database. It leaves at least as much free as it
// holds, so that commits have room again after a delete. It may fail, on a disk that is
// full or cannot set space aside, and a store works without it.
func (r *reserve) adjust() {
	r.written, r.short = 0, false
	want := int64(minReserve)
	for _, name := range []string{r.database, r.database + "-wal"} {
		if info, err := os.Stat(name); err == nil {
			want += info.Size()
		}
	}
	if want = min(want, maxReserve); want <= r.size {
		return
	}
	folder := filepath.Dir(r.database)
	free, err := freeSpace(folder)
	if err != nil {
		return
	}
	if half := (free + r.size) / 2; want > half {
		want, r.short = half, true
	}
	if want <= r.size {
		return
	}
	if r.file == nil {
		if r.file, err = createUnnamed(folder); err != nil {
			return
		}
	}
	if allocate(r.file, want) == nil {
		r.size = want
	}
}

// keepRoom follows each transaction, which ended with err. While room is short it has the
// log copied into the file early. The next transaction can then write over the log, and a
// delete need not spend the reserve on that copy.
func (s *Store) keepRoom(ctx context.Context, err error) {
	isDue := s.reserve.written >= adjustEvery
	if isDue {
		s.reserve.adjust()
	}
	if isFull(err) || isDue && s.reserve.short {
		s.writer.copyLog(ctx)
	}
}

func (r *reserve) release() {
	if r.file != nil {
		_ = r.file.Close() // it holds no data
	}
	r.file, r.size = nil, 0
}

// commitFromReserve applies a delete that the disk had no room for.
func (s *Store) commitFromReserve(ctx context.Context, apply func(context.Context) error) error {
	return s.write(ctx, func(ctx context.Context) error {
		s.reserve.release()
		defer s.reserve.adjust()
		// Emptying the log frees its space. If a reader prevents that, the reserve may yet do.
		const emptyLog = "PRAGMA wal_checkpoint(TRUNCATE)"
		_, _ = s.writer.conn.ExecContext(ctx, emptyLog)
		err := s.inTransaction(ctx, apply)
		_, _ = s.writer.conn.ExecContext(ctx, emptyLog)
		return err
	})
}

func isOneDelete(txs [][]store.Write) bool {
	return len(txs) == 1 && slices.ContainsFunc(txs[0], func(w store.Write) bool { return w.Delete })
}

// isFull reports whether err may come of a full disk. SQLite takes a quota, or a limit on
// the size of files, for a failure of the disk.
func isFull(err error) bool {
	cause := explain(err)
	return cause == causeFull || cause == causeIO
}
