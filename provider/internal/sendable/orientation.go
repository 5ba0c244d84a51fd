package sendable

import (
	"bytes"
	"encoding/binary"
	"image"

	"golang.org/x/image/math/f64"
)

const (
	upright        = 1
	orientationTag = 0x0112
)

// turns maps each Exif orientation to the matrix that sets its picture upright.
var turns = [...][4]float64{
	1: {1, 0, 0, 1}, 2: {-1, 0, 0, 1}, 3: {-1, 0, 0, -1}, 4: {1, 0, 0, -1},
	5: {0, 1, 1, 0}, 6: {0, -1, 1, 0}, 7: {0, -1, -1, 0}, 8: {0, 1, -1, 0},
}

// orientationOf reads a JPEG's Exif orientation. Phones store a photo sideways and
// note that there, and Go's encoder writes no such note.
func orientationOf(data []byte) int {
	_, tiff, _ := bytes.Cut(data[:min(len(data), 1<<17)], []byte("Exif\x00\x00"))
	if len(tiff) < 8 {
		return upright
	}
	var order binary.ByteOrder = binary.BigEndian
	if tiff[0] == 'I' {
		order = binary.LittleEndian
	}
	directory := tiff[min(uint64(order.Uint32(tiff[4:])), uint64(len(tiff)-2)):]
	entries := directory[2:]
	for n := order.Uint16(directory); n > 0 && len(entries) >= 12; n, entries = n-1, entries[12:] {
		if value := int(order.Uint16(entries[8:])); order.Uint16(entries) == orientationTag && value >= upright && value < len(turns) {
			return value
		}
	}
	return upright
}

// placement returns the size of a picture once it is upright and its longer side is
// side, and the transform that takes it there.
func placement(source image.Rectangle, side, orientation int) (image.Point, f64.Aff3) {
	turn := turns[orientation]
	width, height := float64(source.Dx()), float64(source.Dy())
	if turn[0] == 0 {
		width, height = height, width
	}
	ratio := float64(side) / max(width, height)
	size := image.Pt(max(int(width*ratio+0.5), 1), max(int(height*ratio+0.5), 1))
	x, y := float64(size.X)/width, float64(size.Y)/height
	m := f64.Aff3{turn[0] * x, turn[1] * x, 0, turn[2] * y, turn[3] * y, 0}
	// The source's centre goes to that of the result.
	centreX, centreY := float64(source.Min.X+source.Max.X)/2, float64(source.Min.Y+source.Max.Y)/2
	m[2] = float64(size.X)/2 - m[0]*centreX - m[1]*centreY
	m[5] = float64(size.Y)/2 - m[3]*centreX - m[4]*centreY
	return size, m
}
