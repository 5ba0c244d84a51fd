// Package packed puts the events of one write in as few rows as it can, since a
// row costs a database more than its bytes do. The layout is part of the stored
// format: each event behind its length, as an unsigned varint.
package packed

import (
	"encoding/binary"

	"github.com/steerway/steerway/store"
)

// A row ends with the event that brings it to one of these.
const (
	RowEvents = 32
	RowBytes  = 16 << 10
)

// Split groups the events of one write into rows.
func Split(events [][]byte) (rows [][][]byte) {
	start, size := 0, 0
	for i, event := range events {
		if size += len(event); size >= RowBytes || i+1-start == RowEvents || i == len(events)-1 {
			rows = append(rows, events[start:i+1])
			start, size = i+1, 0
		}
	}
	return rows
}

// Append adds the bytes of a row to buf.
func Append(buf []byte, row [][]byte) []byte {
	for _, event := range row {
		buf = append(binary.AppendUvarint(buf, uint64(len(event))), event...)
	}
	return buf
}

// Page gathers the answer to a store's Read from rows, in their order.
type Page struct {
	// After is the seq of the last event that is not wanted, or has been gathered.
	After           int64
	Limit, MaxBytes int
	Events          [][]byte
	bytes           int
}

// Full reports whether the page takes no more.
func (p *Page) Full() bool {
	return len(p.Events) > 0 && (len(p.Events) >= p.Limit || p.bytes >= p.MaxBytes)
}

// Add takes what is wanted of a row whose first event follows seq. It keeps row.
func (p *Page) Add(seq int64, row []byte) error {
	for len(row) > 0 && !p.Full() {
		size, n := binary.Uvarint(row)
		if n <= 0 || size > uint64(len(row)-n) {
			return store.ErrDamaged
		}
		end := n + int(size)
		if seq++; seq > p.After {
			p.Events, p.bytes, p.After = append(p.Events, row[n:end:end]), p.bytes+int(size), seq
		}
		row = row[end:]
	}
	return nil
}
