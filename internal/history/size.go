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
)

// Tokens estimates the size of one entry with this text.
func Tokens(text string) int { return entryTokens + len(text)/BytesPerToken }

// ContentTokens estimates the size of a message.
func ContentTokens(c event.Content) int { return Tokens(c.Text) + ImageTokens(c.Parts) }

// ImageTokens estimates the size of the images among parts.
func ImageTokens(parts []event.Part) (tokens int) {
	for _, part := range parts {
		if part.Type == event.ImagePart {
			tokens += imageTokens
		}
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
