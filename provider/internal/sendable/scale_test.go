package sendable

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"image"
	"image/draw"
	"image/jpeg"
	"image/png"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/steerway/steerway/event"
)

func asPNG(t *testing.T, picture image.Image) event.Part {
	var data bytes.Buffer
	if err := png.Encode(&data, picture); err != nil {
		t.Fatal(err)
	}
	return event.Part{Type: event.ImagePart, MediaType: "image/png", Data: data.Bytes()}
}

func fitAndDecode(t *testing.T, limits ImageLimits, part event.Part) (event.Part, image.Image) {
	t.Helper()
	fitted, err := limits.fit(t.Context(), part)
	if err != nil {
		t.Fatal(err)
	}
	picture, format, err := image.Decode(bytes.NewReader(fitted.Data))
	if err != nil || fitted.MediaType != "image/"+format || len(fitted.Data) > limits.Bytes {
		t.Fatalf("%d bytes of %s are labelled %s: %v", len(fitted.Data), format, fitted.MediaType, err)
	}
	return fitted, picture
}

func TestAHeavyImageIsShrunkOnce(t *testing.T) {
	noise := image.NewNRGBA(image.Rect(0, 0, 200, 200))
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise.Pix[:len(noise.Pix)/2])
	limits, part := ImageLimits{Side: 200, Bytes: 5000}, asPNG(t, noise)
	first, picture := fitAndDecode(t, limits, part)
	if red, _, _, _ := picture.At(0, picture.Bounds().Dy()-1).RGBA(); red < 0xf000 {
		t.Error("what was transparent is not white")
	}
	if second, _ := fitAndDecode(t, limits, part); &first.Data[0] != &second.Data[0] {
		t.Error("it was scaled again")
	}
}

func TestAnImageWithinTheLimitsKeepsItsBytesAndGetsItsRealType(t *testing.T) {
	part := asPNG(t, image.NewGray(image.Rect(0, 0, 2000, 1)))
	part.MediaType = "image/jpeg"
	if fitted, _ := fitAndDecode(t, ClaudeImages, part); !bytes.Equal(fitted.Data, part.Data) {
		t.Error("it was changed")
	}
}

func TestAPhotoIsSetUpright(t *testing.T) {
	stored := image.NewGray(image.Rect(0, 0, 80, 40))
	draw.Draw(stored, image.Rect(0, 0, 40, 20), image.White, image.Point{}, draw.Src)
	var data bytes.Buffer
	if err := jpeg.Encode(&data, stored, nil); err != nil {
		t.Fatal(err)
	}
	// Each point is the middle of the quarter where the stored top left belongs.
	for orientation, white := range map[byte]image.Point{1: {10, 5}, 2: {30, 5}, 3: {30, 15}, 4: {10, 15}, 5: {5, 10}, 6: {15, 10}, 7: {15, 30}, 8: {5, 30}, 9: {10, 5}} {
		exif := append([]byte("\xff\xd8\xff\xe1\x00\x22Exif\x00\x00MM\x00*\x00\x00\x00\x08\x00\x01\x01\x12\x00\x03\x00\x00\x00\x01\x00"), orientation, 0, 0, 0, 0, 0, 0)
		_, picture := fitAndDecode(t, ImageLimits{Side: 40, Bytes: 5000}, event.Part{Data: slices.Concat(exif, data.Bytes()[2:])})
		if red, _, _, _ := picture.At(white.X, white.Y).RGBA(); red < 0xe000 {
			t.Errorf("orientation %d: %v of %v is not white", orientation, white, picture.Bounds())
		}
	}
}

func TestAnImageTooLargeToDecodeIsLeftAlone(t *testing.T) {
	bomb := asPNG(t, image.NewGray(image.Rect(0, 0, 1, 1)))
	binary.BigEndian.PutUint64(bomb.Data[16:], 9000<<32|9000)
	binary.BigEndian.PutUint32(bomb.Data[29:], crc32.ChecksumIEEE(bomb.Data[12:29]))
	// With the decoder taken and the request over, any attempt to scale is an error.
	scaling <- struct{}{}
	defer func() { <-scaling }()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if fitted, err := ClaudeImages.fit(ctx, bomb); err != nil || !bytes.Equal(fitted.Data, bomb.Data) {
		t.Errorf("it was not left alone: %v", err)
	}
	if _, err := ClaudeImages.fit(ctx, asPNG(t, image.NewGray(image.Rect(0, 0, 9000, 1)))); !errors.Is(err, context.Canceled) {
		t.Errorf("a request that has ended got %v", err)
	}
}
