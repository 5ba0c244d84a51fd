package sendable

import (
	"bytes"
	"context"
	"crypto/sha256"
	"image"
	"image/color"
	_ "image/gif" // registers its decoder
	"image/jpeg"
	"image/png"
	"sync"

	"golang.org/x/image/draw"
	_ "golang.org/x/image/webp" // registers its decoder

	"github.com/steerway/steerway/event"
)

const (
	// maxDecodedBytes bounds the pixels of an image that is scaled, since a small file
	// can declare billions. It admits 64 megapixels of 8-bit colour.
	maxDecodedBytes = 256 << 20
	maxCachedBytes  = 128 << 20
	maxCachedImages = 4096
	jpegQuality     = 85
)

// ImageLimits are the most that one image may have: pixels on a side, and bytes.
type ImageLimits struct{ Side, Bytes int }

var (
	// ClaudeImages holds every image to the side that Claude allows in a request with
	// more than 20. Otherwise the 21st would change all the earlier ones, and lose the
	// prompt cache and the thinking that is bound to them. The bytes make 5 MB of base64.
	ClaudeImages = ImageLimits{Side: 2000, Bytes: 3_750_000}
	// OtherImages suits the other hosts. The bytes make 10 MB of base64.
	OtherImages = ImageLimits{Side: 8000, Bytes: 7_500_000}
)

// fit returns an image within the limits, under the media type of its real format.
// One that cannot be decoded is left for the host to judge. The only error is ctx's.
func (l ImageLimits) fit(ctx context.Context, part event.Part) (event.Part, error) {
	config, format, err := image.DecodeConfig(bytes.NewReader(part.Data))
	if err != nil {
		return part, nil //nolint:nilerr // the host may read what Go cannot
	}
	part.MediaType = "image/" + format
	if max(config.Width, config.Height) <= l.Side && len(part.Data) <= l.Bytes || !decodable(config) {
		return part, nil
	}
	scaled, err := l.scaleOnce(ctx, part.Data)
	if scaled.Data != nil {
		part.MediaType, part.Data = scaled.MediaType, scaled.Data
	}
	return part, err
}

// scaleOnce is [ImageLimits.scale] behind the cache.
func (l ImageLimits) scaleOnce(ctx context.Context, data []byte) (event.Part, error) {
	key := scaleKey{sha256.Sum256(data), l}
	if scaled, found := cache.get(key); found {
		return scaled, nil
	}
	select {
	case scaling <- struct{}{}:
	case <-ctx.Done():
		return event.Part{}, ctx.Err()
	}
	// A decoder cannot be interrupted, so a request that ends leaves it to fill the cache.
	done := make(chan event.Part, 1)
	go func() {
		defer func() { <-scaling }()
		scaled, found := cache.get(key)
		if !found {
			scaled = l.scale(data)
			cache.put(key, scaled)
		}
		done <- scaled
	}()
	select {
	case scaled := <-done:
		return scaled, nil
	case <-ctx.Done():
		return event.Part{}, ctx.Err()
	}
}

func decodable(config image.Config) bool {
	pixelBytes := int64(4)
	if config.ColorModel == color.RGBA64Model || config.ColorModel == color.NRGBA64Model || config.ColorModel == color.Gray16Model {
		pixelBytes = 8
	}
	return int64(config.Width)*int64(config.Height) <= maxDecodedBytes/pixelBytes
}

// scale returns no data if the image is damaged. A JPEG stays one, and any other
// image becomes a PNG if that is small enough, which keeps a screenshot's text sharp.
func (l ImageLimits) scale(data []byte) event.Part {
	source, format, err := image.Decode(bytes.NewReader(data))
	if err != nil || source.Bounds().Empty() {
		return event.Part{}
	}
	orientation := upright
	if format == "jpeg" {
		orientation = orientationOf(data)
	}
	for side := min(l.Side, max(source.Bounds().Dx(), source.Bounds().Dy())); side > 0; side = side * 2 / 3 {
		size, transform := placement(source.Bounds(), side, orientation)
		scaled := image.NewRGBA(image.Rectangle{Max: size})
		draw.BiLinear.Transform(scaled, transform, source, source.Bounds(), draw.Src, nil)
		var out bytes.Buffer
		if format != "jpeg" && png.Encode(&out, scaled) == nil && out.Len() <= l.Bytes {
			return event.Part{MediaType: "image/png", Data: bytes.Clone(out.Bytes())}
		}
		out.Reset()
		if jpeg.Encode(&out, onWhite(scaled), &jpeg.Options{Quality: jpegQuality}) == nil && out.Len() <= l.Bytes {
			return event.Part{MediaType: "image/jpeg", Data: bytes.Clone(out.Bytes())}
		}
	}
	return event.Part{}
}

// onWhite keeps what is transparent from turning black in a JPEG.
func onWhite(picture *image.RGBA) *image.RGBA {
	if picture.Opaque() {
		return picture
	}
	white := image.NewRGBA(picture.Rect)
	draw.Draw(white, white.Rect, image.White, image.Point{}, draw.Src)
	draw.Draw(white, white.Rect, picture, image.Point{}, draw.Over)
	return white
}

// All models share these, so that they bound the memory of the process.
var (
	// scaling admits one image at a time.
	scaling = make(chan struct{}, 1)
	cache   = scaleCache{images: map[scaleKey]event.Part{}}
)

type scaleKey struct {
	source digest
	limits ImageLimits
}

// scaleCache keeps scaled images, because every request repeats the earlier ones.
type scaleCache struct {
	mu     sync.Mutex
	images map[scaleKey]event.Part
	bytes  int
}

func (c *scaleCache) get(key scaleKey) (event.Part, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	scaled, found := c.images[key]
	return scaled, found
}

// put evicts at random. Requests read their images in a cycle, so the least recently
// used one would always be the next to be needed.
func (c *scaleCache) put(key scaleKey, scaled event.Part) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.bytes += len(scaled.Data)
	for other, evicted := range c.images {
		if c.bytes <= maxCachedBytes && len(c.images) < maxCachedImages {
			break
		}
		c.bytes -= len(evicted.Data)
		delete(c.images, other)
	}
	c.images[key] = scaled
}
