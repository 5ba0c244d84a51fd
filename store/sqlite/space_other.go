//go:build !linux

package sqlite

import (
	"errors"
	"os"
)

// Only on Linux does a store keep a reserve, or look at the free space.

func freeSpace(string) (int64, error)        { return 0, errors.ErrUnsupported }
func createUnnamed(string) (*os.File, error) { return nil, errors.ErrUnsupported }
func allocate(*os.File, int64) error         { return errors.ErrUnsupported }
