package endpoint

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/steerway/steerway/event"
)

const maxNamed = 10

// imageError is a refusal that an image in the request may have caused.
type imageError struct{ error }

func (e *imageError) Unwrap() error { return e.error }

// BlameImages adds the way out to a refusal of images: it names the messages
// among suspects that have one. Limits differ by host and change, so they are
// left for the host to apply.
func BlameImages(err error, suspects []event.Entry) error {
	if _, refused := errors.AsType[*imageError](err); !refused {
		return err
	}
	var ids []string
	for _, entry := range slices.Backward(suspects) {
		if entry.Message != "" && slices.ContainsFunc(entry.Parts, func(part event.Part) bool { return part.Type == event.ImagePart }) {
			ids = append(ids, strconv.Quote(entry.Message))
		}
	}
	const remedy = "and send it again with a smaller or another image, or with none"
	switch {
	case len(ids) == 0:
		return err
	case len(ids) == 1:
		return fmt.Errorf("%w; every request repeats the image of message %s, so redact that message %s", err, ids[0], remedy)
	case len(ids) > maxNamed:
		ids = append(ids[:maxNamed], "and earlier ones")
	}
	return fmt.Errorf("%w; every request repeats the images of the messages %s (the latest first), so redact the one at fault %s", err, strings.Join(ids, ", "), remedy)
}
