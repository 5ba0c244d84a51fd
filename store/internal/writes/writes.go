// Package writes has the checks that every store makes of what it is given.
package writes

import (
	"errors"
	"fmt"

	"github.com/steerway/steerway/store"
)

// Validate refuses the writes that would leave rows which no session owns.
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
