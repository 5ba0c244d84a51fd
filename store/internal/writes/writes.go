// Package writes has the checks that every store makes of what it is given.
package writes

import (
	"errors"
	"fmt"

	"github.com/steerway/steerway/store"
)

// Validate refuses the writes that would leave rows which no session owns, or break a limit.
func Validate(txs [][]store.Write) error {
	for _, tx := range txs {
		for i := range tx {
			if err := validateWrite(&tx[i], tx[:i]); err != nil {
				return fmt.Errorf("the write to session %q %w", tx[i].Head.ID, err)
			}
		}
	}
	return nil
}

func validateWrite(w *store.Write, earlier []store.Write) error {
	switch {
	case w.Delete && len(w.Events)+len(w.Put) > 0:
		return errors.New("both deletes it and adds to it")
	case w.Expect == 0 && len(w.Events) == 0 && len(w.Put) > 0:
		return errors.New("sets values but has no event to create it")
	case len(w.Events) > 0 && w.Head.Log <= 0:
		return errors.New("has no positive Log")
	case len(w.Changes) > 0 && len(w.Events) == 0 && !w.Delete:
		return errors.New("has changes but neither adds to it nor deletes it")
	}
	for _, change := range w.Changes {
		if len(change) == 0 || len(change) > store.MaxChange {
			return fmt.Errorf("has a change of %d bytes, not 1 to %d", len(change), store.MaxChange)
		}
	}
	for key, value := range w.Put {
		if len(value) == 0 {
			return fmt.Errorf("has an empty value for %q", key)
		}
	}
	for i := range earlier {
		if earlier[i].Head.ID == w.Head.ID {
			return errors.New("is the second in its transaction")
		}
	}
	return nil
}
