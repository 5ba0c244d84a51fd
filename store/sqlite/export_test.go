package sqlite

import "context"

// HoldWrites runs f in the middle of a write transaction.
func (s *Store) HoldWrites(ctx context.Context, f func()) error {
	return s.write(ctx, func(ctx context.Context) error {
		if _, err := s.writer.begin.ExecContext(ctx); err != nil {
			return err
		}
		f()
		_, err := s.writer.rollback.ExecContext(ctx)
		return err
	})
}
