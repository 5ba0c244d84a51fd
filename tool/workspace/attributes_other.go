//go:build !linux && !darwin

package workspace

import (
	"context"
	"io/fs"
	"os"
)

// On these systems a replaced file keeps only its permissions.

func linkCount(fs.FileInfo) int { return 1 }

func copyAttributes(_, _ *os.File, _ fs.FileInfo) error { return nil }

func lockFolder(ctx context.Context, _ *os.File) error { return ctx.Err() }

func checkWriteAccess(string) error { return nil }
