package sqlite

import (
	"context"
	"database/sql"
	"encoding/binary"
	"os"
	"slices"
)

// The layout of a write-ahead log: https://sqlite.org/fileformat.html#wal_file_format
const (
	logHeaderSize     = 32
	logPageSizeOffset = 8
	// A frame is a header, which begins with a page's number, and that page.
	frameHeaderSize = 24
)

// logReader follows which pages the write-ahead log has changed, which SQL cannot tell.
type logReader struct {
	path string
	// header changes whenever the log starts again from the top.
	header [logHeaderSize]byte
	// frames is how many have been read since then.
	frames int64
}

// changedPages returns the pages that were committed to the log since the last
// call. No commit may be in progress.
func (l *logReader) changedPages(ctx context.Context, db *sql.DB) ([]uint32, error) {
	var frames int64
	err := db.QueryRowContext(ctx, "PRAGMA wal_checkpoint(NOOP)").Scan(new(int), &frames, new(int))
	if err != nil || frames == 0 {
		return nil, err
	}
	if frames < 0 {
		return nil, errLogInUse
	}
	log, err := os.Open(l.path)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	var header [logHeaderSize]byte
	if _, err := log.ReadAt(header[:], 0); err != nil {
		return nil, err
	}
	if header != l.header {
		l.header, l.frames = header, 0
	}
	frameSize := frameHeaderSize + int64(binary.BigEndian.Uint32(header[logPageSizeOffset:]))
	var numbers []uint32
	var number [4]byte
	for ; l.frames < frames; l.frames++ {
		if _, err := log.ReadAt(number[:], logHeaderSize+l.frames*frameSize); err != nil {
			return nil, err
		}
		numbers = append(numbers, binary.BigEndian.Uint32(number[:]))
	}
	slices.Sort(numbers)
	return slices.Compact(numbers), nil
}
