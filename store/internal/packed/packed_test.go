package packed_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/steerway/steerway/store/internal/packed"
)

// A page of stored events is the one that a plain list would give. Each byte of
// sizes is an event, of that many bytes squared.
func FuzzRows(f *testing.F) {
	f.Add([]byte{0, 1, 11, 12, 127, 128, 255, 3}, uint8(2), uint8(4), uint32(1<<20), []byte{2, 'a', 'b', 1})
	f.Add(bytes.Repeat([]byte{2}, 70), uint8(31), uint8(200), uint32(100), bytes.Repeat([]byte{0xff}, 11))
	f.Fuzz(func(t *testing.T, sizes []byte, after, limit uint8, maxBytes uint32, damaged []byte) {
		var events, want [][]byte
		for i, size := range sizes[:min(len(sizes), 100)] {
			events = append(events, bytes.Repeat([]byte{byte(i)}, int(size)*int(size)))
		}
		total := 0
		for _, event := range events[min(int(after), len(events)):] {
			if want, total = append(want, event), total+len(event); len(want) >= int(limit) || total >= int(maxBytes) {
				break
			}
		}

		page := packed.Page{After: int64(after), Limit: int(limit), MaxBytes: int(maxBytes)}
		seq := 0
		for _, row := range packed.Split(events) {
			if len(row) == 0 || len(row) > packed.RowEvents || len(slices.Concat(row[:len(row)-1]...)) >= packed.RowBytes {
				t.Fatalf("the row after %d has %d events in %d bytes", seq, len(row), len(slices.Concat(row...)))
			}
			if err := page.Add(int64(seq), packed.Append(nil, row)); err != nil {
				t.Fatal(err)
			}
			seq += len(row)
		}
		if seq != len(events) || !slices.EqualFunc(page.Events, want, bytes.Equal) || page.After != int64(after)+int64(len(want)) {
			t.Errorf("stored %d of %d events, and read %d up to %d; want %d", seq, len(events), len(page.Events), page.After, len(want))
		}
		checkAnyBytes(t, damaged)
	})
}

// checkAnyBytes holds a row that reads to its bytes, and has it refused once it
// is cut inside its last event.
func checkAnyBytes(t *testing.T, row []byte) {
	t.Helper()
	read := func(row []byte) ([][]byte, error) {
		page := packed.Page{Limit: len(row) + 1, MaxBytes: len(row) + 1}
		err := page.Add(0, row)
		return page.Events, err
	}
	events, err := read(row)
	if err != nil || len(row) == 0 {
		return
	}
	again := packed.Append(nil, events)
	if back, err := read(again); err != nil || len(again) > len(row) || !slices.EqualFunc(back, events, bytes.Equal) {
		t.Errorf("%x reads as %x and then as %x: %v", row, events, back, err)
	}
	if _, err := read(row[:len(row)-1]); err == nil && len(events[len(events)-1]) > 0 {
		t.Errorf("%x reads without its last byte", row)
	}
}
