package endpoint

import (
	"errors"
	"slices"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/provider/internal/sendable"
)

const noPDFs = "cannot read PDFs; send the text, or use another model"

// mediaError is a refusal that an image or a PDF may have caused, if the request had any.
type mediaError struct {
	error
	// suspects reports whether a part is of the kind that the refusal is about.
	suspects func(event.Part) bool
}

func (e *mediaError) Unwrap() error { return e.error }

// markMediaRefusal has such a refusal wrap [steerway.ErrImageRefused] if history has a suspect.
func markMediaRefusal(err error, history []event.Entry) error {
	if refusal, found := errors.AsType[*mediaError](err); found && hasPart(history, refusal.suspects) {
		return &kindError{error: err, kind: steerway.ErrImageRefused}
	}
	return err
}

// checkPDFs refuses a PDF for a host that is known to read none, and that might drop it unseen.
func (e *Endpoint) checkPDFs(history []event.Entry) error {
	if (e.vendor.NoPDFs || e.IsOllama()) && hasPart(history, sendable.IsPDF) {
		return &mediaError{error: e.Fatalf(noPDFs), suspects: sendable.IsPDF}
	}
	return nil
}

func hasPart(history []event.Entry, matches func(event.Part) bool) bool {
	return slices.ContainsFunc(history, func(entry event.Entry) bool { return slices.ContainsFunc(entry.Parts, matches) })
}
