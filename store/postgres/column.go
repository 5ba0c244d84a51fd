package postgres

import (
	"encoding/binary"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/steerway/steerway/store/internal/packed"
)

// A column is an array parameter in PostgreSQL's binary format. Commits write it
// themselves: they are made one at a time, and in a group of 64 pgx's encoder, which
// boxes each element, triples this process's share of the time (see BenchmarkStep).
type column struct {
	length uint32
	data   []byte
}

const arrayHeader = 20

// postgresEpoch is the year 2000, in Unix microseconds.
const postgresEpoch = 946_684_800_000_000

func (c *column) reset() { c.length, c.data = 0, append(c.data[:0], make([]byte, arrayHeader)...) }

// begin starts an element of so many bytes, or a NULL for -1.
func (c *column) begin(size int) {
	c.length, c.data = c.length+1, binary.BigEndian.AppendUint32(c.data, uint32(size))
}

func (c *column) text(s string) {
	c.begin(len(s))
	c.data = append(c.data, s...)
}

func (c *column) bytes(b []byte) {
	if b == nil {
		c.begin(-1)
		return
	}
	c.begin(len(b))
	c.data = append(c.data, b...)
}

func (c *column) row(events [][]byte) {
	c.begin(0)
	start := len(c.data)
	c.data = packed.Append(c.data, events)
	binary.BigEndian.PutUint32(c.data[start-4:], uint32(len(c.data)-start))
}

func (c *column) number(n int64) {
	c.begin(8)
	c.data = binary.BigEndian.AppendUint64(c.data, uint64(n))
}

func (c *column) flag(set bool) {
	var b byte
	if set {
		b = 1
	}
	c.begin(1)
	c.data = append(c.data, b)
}

func (c *column) time(t time.Time, null bool) {
	if null {
		c.begin(-1)
		return
	}
	c.number(t.UnixMicro() - postgresEpoch)
}

var elementTypes = map[uint32]uint32{
	pgtype.TextArrayOID: pgtype.TextOID, pgtype.ByteaArrayOID: pgtype.ByteaOID, pgtype.BoolArrayOID: pgtype.BoolOID,
	pgtype.Int8ArrayOID: pgtype.Int8OID, pgtype.TimestamptzArrayOID: pgtype.TimestamptzOID,
}

// as returns a parameter of the given type: the array, or else its only element.
func (c *column) as(oid uint32) []byte {
	element, isArray := elementTypes[oid]
	if !isArray {
		if size := int32(binary.BigEndian.Uint32(c.data[arrayHeader:])); size < 0 {
			return nil
		}
		return c.data[arrayHeader+4:]
	}
	const dimensions, mayHaveNulls, lowerBound = 1, 1, 1
	for i, field := range [...]uint32{dimensions, mayHaveNulls, element, c.length, lowerBound} {
		binary.BigEndian.PutUint32(c.data[4*i:], field)
	}
	return c.data
}
