package endpoint

import (
	"errors"
	"slices"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
)

const noPDFs = "cannot read PDFs; send the text, or use another model"

// mediaError is a refusal that an image or a PDF may have caused, if the request had any.
type mediaError struct {
	error
	// suspects reports whether a part is of the kind that the refusal is about.
	suspects func(event.Part) bool
}

func (e *mediaError) Unwrap() error { return e.error }

// markMediaRefusal has such a refusal wrap [steerway.ErrImageRefused] if history has a suspect,
// or [steerway.ErrPDFRefused] if no image can be one.
func markMediaRefusal(err error, history []event.Entry) error {
	switch refusal, found := errors.AsType[*mediaError](err); {
	case !found || !hasPart(history, refusal.suspects):
		return err
	case refusal.suspects(event.Part{Type: event.ImagePart}):
		return &kindError{error: err, kind: steerway.ErrImageRefused}
	}
	return &kindError{error: err, kind: steerway.ErrPDFRefused}
}

// checkPDFs refuses a PDF for a host that is known to read none, and that might drop it unseen.
func (e *Endpoint) checkPDFs(history []event.Entry) error {
	if (e.vendor.NoPDFs || e.IsOllama()) && hasPart(history, event.Part.IsPDF) {
		return &mediaError{error: e.Fatalf(noPDFs), suspects: event.Part.IsPDF}
	}
	return nil
}

func hasPart(history []event.Entry, matches func(event.Part) bool) bool {
	return slices.ContainsFunc(history, func(entry event.Entry) bool { return slices.ContainsFunc(entry.Parts, matches) })
}
