package sqlite

import (
	"bytes"
	"cmp"
	"context"
	"database/sql"
	"encoding/binary"
	"encoding/json"
	"slices"
)

// When SQLite moves rows between the pages of a table, it leaves copies in the gap
// between a page's row pointers and its rows, even with secure_delete. Nothing says
// which pages those are. A scrub therefore reads all of them and zeroes the gaps,
// where VACUUM would hold up every commit while it wrote the whole file again.

const (
	// A scrub reads pagesPerRead pages from one snapshot, and changes up to
	// pagesPerWrite in one transaction, for which commits wait.
	pagesPerRead  = 1024
	pagesPerWrite = 64
	// maxRounds ends a scrub whose rounds each leave more changed pages than that.
	maxRounds = 4

	pagesByNumber = "SELECT pgno, data FROM json_each(?) CROSS JOIN sqlite_dbpage ON pgno = value"
	fileLayout    = "SELECT page_count, auto_vacuum FROM pragma_page_count, pragma_auto_vacuum"
)

// layout is what tells the pages of tables and indexes from the others.
type layout struct {
	pages uint32
	// autoVacuum is never set by Steerway. It adds pages that look like a table's.
	autoVacuum int
}

// scrub zeroes the gap of every page. Commits go on meanwhile, and SQLite may swap
// the numbers of pages that they change, which can carry a gap past the scrub. So it
// goes over the changed pages again, the last time with commits held up.
func (p *purger) scrub(ctx context.Context, db *sql.DB) error {
	// For as long as this transaction reads, the log keeps every later change.
	pin, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = pin.Rollback() }() // It changed nothing.
	var file layout
	if err := pin.QueryRowContext(ctx, fileLayout).Scan(&file.pages, &file.autoVacuum); err != nil {
		return err
	}
	numbers := make([]uint32, file.pages)
	for i := range file.pages {
		numbers[i] = i + 1
	}
	log := logReader{path: p.file + "-wal"}
	for round, finished := 1, false; !finished; round++ {
		dirty, err := withFilledGaps(ctx, db, numbers)
		if err != nil {
			return err
		}
		for numbers := range slices.Chunk(dirty, pagesPerWrite) {
			if err := p.write(ctx, func(ctx context.Context) error { return zeroGaps(ctx, db, numbers) }); err != nil {
				return err
			}
		}
		err = p.write(ctx, func(ctx context.Context) (err error) {
			if numbers, err = log.changedPages(ctx, db); err != nil {
				return err
			}
			if finished = len(numbers) <= pagesPerWrite || round == maxRounds; finished {
				return zeroGaps(ctx, db, numbers)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// withFilledGaps returns those of the pages whose gap is not all zeros.
func withFilledGaps(ctx context.Context, db *sql.DB, numbers []uint32) (filled []uint32, err error) {
	read, err := db.PrepareContext(ctx, pagesByNumber)
	if err != nil {
		return nil, err
	}
	defer read.Close()
	for numbers := range slices.Chunk(numbers, pagesPerRead) {
		list, _ := json.Marshal(numbers) // Numbers always encode.
		err := eachRow(ctx, read, []any{string(list)}, func(rows *sql.Rows) (bool, error) {
			var number uint32
			var page sql.RawBytes
			err := rows.Scan(&number, &page)
			// A page that only looks like a b-tree's is left alone by zeroGaps.
			if !allZero(layout{}.gap(page)) {
				filled = append(filled, number)
			}
			return true, err
		})
		if err != nil {
			return nil, err
		}
	}
	return filled, nil
}

func allZero(data []byte) bool { return bytes.Count(data, []byte{0}) == len(data) }

// zeroGaps reads the pages again, since commits may have changed them.
func zeroGaps(ctx context.Context, db *sql.DB, numbers []uint32) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // It does nothing after a commit.
	var file layout
	if err := tx.QueryRowContext(ctx, fileLayout).Scan(&file.pages, &file.autoVacuum); err != nil {
		return err
	}
	for _, number := range numbers {
		var page []byte
		if err := tx.QueryRowContext(ctx, "SELECT data FROM sqlite_dbpage WHERE pgno = ?", number).Scan(&page); err != nil {
			return err
		}
		gap := file.gap(page)
		if allZero(gap) {
			continue
		}
		clear(gap)
		if _, err := tx.ExecContext(ctx, "UPDATE sqlite_dbpage SET data = ? WHERE pgno = ?", page, number); err != nil {
			return err
		}
	}
	return tx.Commit()
}

// gap returns the unallocated region of a b-tree page, or nothing if the page may
// be of another kind: https://sqlite.org/fileformat.html#b_tree_pages
// The first page, which has only the schema, counts as another kind.
func (l layout) gap(page []byte) []byte {
	const (
		interiorIndex, interiorTable, leafIndex, leafTable = 0x02, 0x05, 0x0a, 0x0d

		leafHeader, interiorHeader = 8, 12
		cellsAt, contentAt         = 3, 5
		pointerSize, maxPageSize   = 2, 65536
	)
	// An overflow page, or one that lists free pages, begins with a page's number.
	// Read as such, a b-tree page's first bytes lie past the end of a file below 128 GiB.
	if l.autoVacuum != 0 || len(page) < interiorHeader || binary.BigEndian.Uint32(page) <= l.pages {
		return nil
	}
	var header int
	switch page[0] {
	case leafIndex, leafTable:
		header = leafHeader
	case interiorIndex, interiorTable:
		header = interiorHeader
	default:
		return nil
	}
	from := header + pointerSize*int(binary.BigEndian.Uint16(page[cellsAt:]))
	to := cmp.Or(int(binary.BigEndian.Uint16(page[contentAt:])), maxPageSize)
	if from > to || to > len(page) {
		return nil
	}
	return page[from:to]
}
