package main

import (
	"context"
	"math"

	"github.com/steerway/steerway/internal/cli/host"
)

// largestPage is the most that the server lists at once.
const largestPage = 1000

// pageFlags are those of a command that prints a list.
type pageFlags struct {
	Limit *int   `placeholder:"N" help:"List at most so many, and say how to get the next ones (default: all)."`
	After string `placeholder:"CURSOR" help:"Go on where a list with --limit ended."`
}

// listPages returns the part of a list that the flags ask for. read gets one page of it.
func listPages[T any](
	ctx context.Context, server clientFlags, f pageFlags,
	read func(ctx context.Context, conn *host.Conn, after string, limit int) (page []T, next string, err error),
) ([]T, error) {
	wanted := math.MaxInt
	if f.Limit != nil {
		wanted = *f.Limit
	}
	if wanted < 1 {
		return nil, exitWith(exitUsage, "--limit must be at least 1; leave it out to list all")
	}
	all := []T{}
	err := server.useStored(ctx, "", func(ctx context.Context, conn *host.Conn) error {
		for after := f.After; ; {
			page, next, err := read(ctx, conn, after, min(wanted-len(all), largestPage))
			if all, after = append(all, page...), next; err != nil || next == "" {
				return err
			}
			if len(all) >= wanted {
				notef("there are more; to list them, repeat the command with --after=%s", next)
				return nil
			}
		}
	})
	return all, err
}
