package history

import (
	"fmt"
	"strings"

	"github.com/steerway/steerway/event"
)

// Sizes are guessed on the high side, as for code or a script other than Latin.
// A provider's own count replaces the guess after each reply.
const (
	// BytesPerToken converts between the two.
	BytesPerToken = 3

	entryTokens = 8
	imageTokens = 1600
	// A PDF's size says little of its pages, so a large one is not taken to fill the window.
	pdfBytesPerToken = 50
	maxPDFTokens     = 30_000
)

// Tokens estimates the size of one entry with this text.
func Tokens(text string) int { return entryTokens + len(text)/BytesPerToken }

// ContentTokens estimates the size of a message.
func ContentTokens(c event.Content) int {
	return entryTokens + TextBytes(c)/BytesPerToken + ImageTokens(c.Parts)
}

// TextBytes is the size of a message's text, with that of its files of text.
func TextBytes(c event.Content) int {
	size := len(c.Text)
	for _, part := range c.Parts {
		if !part.IsMedia() {
			size += part.Size
		}
	}
	return size
}

// ImageTokens estimates the size of the images and PDFs among parts.
func ImageTokens(parts []event.Part) (tokens int) {
	for _, part := range parts {
		if part.IsMedia() {
			tokens += min(max(imageTokens, part.Size/pdfBytesPerToken), maxPDFTokens)
		}
	}
	return tokens
}

// PDFTokens is the share of the PDFs in [ImageTokens].
func PDFTokens(parts []event.Part) (tokens int) {
	for i, part := range parts {
		if part.IsPDF() {
			tokens += ImageTokens(parts[i : i+1])
		}
	}
	return tokens
}

// EntryTokens estimates the size of entries.
func EntryTokens(entries ...event.Entry) (tokens int) {
	for _, e := range entries {
		tokens += ContentTokens(e.Content) + CallTokens(e.Calls)
	}
	return tokens
}

// CallTokens estimates the size of a reply's calls.
func CallTokens(calls []event.Call) (tokens int) {
	for _, c := range calls {
		tokens += Tokens(c.Tool) + len(c.Input)/BytesPerToken
	}
	return tokens
}

// Clip bounds a text by leaving out its middle: the start of a tool's output
// says what ran, and the end how it went.
func Clip(text string, n int) string {
	if len(text) > n {
		text = fmt.Sprintf("%s\n[… %d bytes left out …]\n%s", text[:n/2], len(text)-n, text[len(text)-n/2:])
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}
