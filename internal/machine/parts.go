package machine

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"mime"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/steerway/steerway/event"
)

const (
	maxParts    = 100
	maxFileName = 255
	// A reader of PDFs looks this far for the header.
	pdfHeaderWithin = 1024
)

var (
	imageTypes = []string{"image/png", "image/jpeg", "image/gif", "image/webp"}
	// otherTextTypes are text, though their names do not begin with "text/".
	otherTextTypes = []string{"application/json", "application/xml", "application/yaml", "application/x-yaml", "application/toml", "application/javascript", "application/x-sh", "application/sql"}
)

// readParts returns the stored form of parts, and keeps their images and files aside.
func (draft *Draft) readParts(given []event.Part) (event.Content, error) {
	if len(given) > maxParts {
		return event.Content{}, event.ErrTooLarge.Errorf("the message has %d parts; the limit is %d", len(given), maxParts)
	}
	parts := make([]event.Part, len(given))
	for i, part := range given {
		var err error
		if parts[i], err = draft.readPart(part); err != nil {
			return event.Content{}, event.ErrInvalid.Errorf("parts[%d]: %v", i, err)
		}
	}
	return event.ContentOf(parts), nil
}

func (draft *Draft) readPart(part event.Part) (stored event.Part, err error) {
	stored = event.Part{Type: Folded(part.Type), MediaType: Folded(part.MediaType)}
	switch {
	case stored.Type == event.TextPart && (len(part.Data) > 0 || stored.MediaType != "" || part.Digest != "" || part.Name != ""):
		return stored, fmt.Errorf("a text part has only text; put data in a part of the type %q or %q", event.ImagePart, event.FilePart)
	case stored.Type == event.TextPart:
		stored.Text = part.Text
		return stored, nil
	case stored.Type != event.ImagePart && stored.Type != event.FilePart:
		return stored, fmt.Errorf("%.40q is not a type of part: use text, image or file", string(part.Type))
	case stored.Type == event.ImagePart && !slices.Contains(imageTypes, stored.MediaType):
		return stored, fmt.Errorf("the media_type %.40q is not one of %s", part.MediaType, strings.Join(imageTypes, ", "))
	case len(part.Data) == 0 || part.Text != "":
		return stored, fmt.Errorf("an image or a file has data, in base64, and no text; put words in a part of the type %q", event.TextPart)
	case stored.Type == event.FilePart:
		if stored, part.Data, err = readFile(part); err != nil {
			return stored, err
		}
	}
	stored.Digest = digestOf(part.Data)
	if draft.Images == nil {
		draft.Images = map[string]Image{}
	}
	draft.Images[stored.Digest] = Image{MediaType: stored.MediaType, Data: bytes.Clone(part.Data)}
	return stored, nil
}

// readFile refuses a file that is not what its type says, and returns the data to keep.
func readFile(part event.Part) (stored event.Part, data []byte, _ error) {
	mediaType, _, _ := mime.ParseMediaType(part.MediaType) // it is empty if it cannot be read
	name, data := cmp.Or(strings.TrimSpace(part.Name), "file"), part.Data
	isPDF := bytes.Contains(data[:min(len(data), pdfHeaderWithin)], []byte("%PDF-"))
	switch {
	case len(name) > maxFileName || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
		return stored, nil, fmt.Errorf("a file's name must be one line of at most %d bytes", maxFileName)
	case mediaType == event.PDF && !isPDF:
		return stored, nil, fmt.Errorf("%q is not a PDF, whatever its media_type says", name)
	case mediaType == event.PDF:
	case !strings.HasPrefix(mediaType, "text/") && !slices.Contains(otherTextTypes, mediaType):
		return stored, nil, fmt.Errorf("the media_type %.60q is neither %s nor text, such as text/plain; send an image in a part of the type %q", part.MediaType, event.PDF, event.ImagePart)
	case !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 || bytes.HasPrefix(data, []byte("%PDF-")):
		return stored, nil, fmt.Errorf("%q is not UTF-8 text; convert it, or give its real media_type", name)
	default:
		if data = bytes.TrimPrefix(data, []byte("\uFEFF")); len(data) == 0 {
			return stored, nil, errors.New("the file is empty")
		}
	}
	return event.Part{Type: event.FilePart, Name: name, MediaType: mediaType, Size: len(data)}, data, nil
}

// isAttachment reports whether a part is an image or a file.
func isAttachment(part event.Part) bool { return part.Type != event.TextPart }

func attachedBytes(parts []event.Part) (size int) {
	for _, part := range parts {
		size += len(part.Data)
	}
	return size
}

// Reworded replaces all of a message's text and keeps its images and files.
func Reworded(c event.Content, text string) event.Content {
	attachments := slices.DeleteFunc(slices.Clone(c.Parts), func(part event.Part) bool { return !isAttachment(part) })
	if text == "" {
		return event.ContentOf(attachments)
	}
	return event.ContentOf(append([]event.Part{{Type: event.TextPart, Text: text}}, attachments...))
}
