package endpoint

import (
	"errors"
	"slices"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
)

// imageError is a refusal that an image may have caused, if the request had any.
type imageError struct{ error }

func (e *imageError) Unwrap() error { return e.error }

// markImageRefusal has such a refusal wrap [steerway.ErrImageRefused] if history has an image.
func markImageRefusal(err error, history []event.Entry) error {
	if _, suspected := errors.AsType[*imageError](err); !suspected {
		return err
	}
	for _, entry := range history {
		if slices.ContainsFunc(entry.Parts, func(part event.Part) bool { return part.Type == event.ImagePart }) {
			return &kindError{error: err, kind: steerway.ErrImageRefused}
		}
	}
	return err
}
