package sendable

import (
	"context"
	"crypto/sha256"
	"slices"

	"github.com/steerway/steerway/event"
)

// placeholders stand for an image or a PDF in a result. They never vary, or caches would miss.
var placeholders = map[event.PartType]string{
	event.ImagePart: "[An image is left out here: this model's host does not take it.]",
	event.FilePart:  "[The PDF is left out here: this model's host does not take it.]",
}

// Media returns the images and PDFs among an entry's parts.
func Media(entry event.Entry) []event.Part {
	return slices.DeleteFunc(slices.Clone(entry.Parts), func(part event.Part) bool { return !part.IsMedia() })
}

// isResult reports whether an entry holds a tool's output. That of a detached call is a notice.
func isResult(entry event.Entry) bool {
	return entry.Role == event.ToolRole || entry.Role == event.NoticeRole && entry.Call != ""
}

// fitParts returns history with its files of text as text, its images scaled, and placeholders
// in results for media that is refused or suspected. A person's image or PDF is never left out
// here: if the host refuses it, the turn fails and tells them.
func (f *Fitter) fitParts(ctx context.Context, history []event.Entry, suspects map[digest]bool) (_ []event.Entry, err error) {
	if !slices.ContainsFunc(history, func(entry event.Entry) bool { return len(entry.Parts) > 0 }) {
		return history, nil
	}
	history = slices.Clone(history)
	for i := range history {
		entry := &history[i]
		entry.Parts = slices.Clone(event.ForModel(entry.Parts))
		for j, part := range entry.Parts {
			switch {
			case part.IsMedia() && isResult(*entry) && f.leavesOut(part, suspects):
				entry.Parts[j] = event.Part{Type: event.TextPart, Text: placeholders[part.Type]}
			case part.Type == event.ImagePart:
				if entry.Parts[j], err = f.limits.Image.fit(ctx, part); err != nil {
					return nil, err
				}
			}
		}
	}
	return history, nil
}

func (f *Fitter) leavesOut(image event.Part, suspects map[digest]bool) bool {
	if len(suspects) == 0 && f.refused.empty() {
		return false
	}
	d := sha256.Sum256(image.Data)
	return suspects[d] || f.refused.has(d)
}

// suspectImages adds to suspects the images and PDFs of results that the model has not answered
// or, if there are none, all the earlier ones. It reports whether it added any.
func (f *Fitter) suspectImages(history []event.Entry, suspects map[digest]bool) (added bool) {
	answered := false
	for _, entry := range slices.Backward(history) {
		if entry.Role == event.AssistantRole && !answered {
			if answered = true; added {
				break
			}
		}
		for _, image := range Media(entry) {
			if isResult(entry) && !f.leavesOut(image, suspects) {
				suspects[sha256.Sum256(image.Data)], added = true, true
			}
		}
	}
	return added
}

// learnImages is called once the host has taken a request without the suspects, which
// shows that they were the cause of its refusal. The warning leaves out the host's words,
// which may quote the conversation.
func (f *Fitter) learnImages(suspects map[digest]bool) {
	for d := range suspects {
		f.refused.add(d)
	}
	if len(suspects) > 0 {
		f.logger.Warn("images from tools are left out of the model's requests, since its host refused them", "images", len(suspects))
	}
}
