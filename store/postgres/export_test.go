package postgres

import "time"

// GiveUpAfter replaces the bound on a call. No call may be in progress.
func (s *Store) GiveUpAfter(d time.Duration) { s.callWithin = d }
