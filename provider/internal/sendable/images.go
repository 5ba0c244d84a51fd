package sendable

import (
	"context"
	"crypto/sha256"
	"slices"

	"github.com/steerway/steerway/event"
)

// imagePlaceholder stands for an image in a result. It never varies, or caches would miss.
const imagePlaceholder = "[An image is left out here: this model's host does not take it.]"

func isImage(part event.Part) bool { return part.Type == event.ImagePart }

// Images returns the images among an entry's parts.
func Images(entry event.Entry) []event.Part {
	return slices.DeleteFunc(slices.Clone(entry.Parts), func(part event.Part) bool { return !isImage(part) })
}

// isResult reports whether an entry holds a tool's output. That of a detached call is a notice.
func isResult(entry event.Entry) bool {
	return entry.Role == event.ToolRole || entry.Role == event.NoticeRole && entry.Call != ""
}

// fitImages returns history with its images scaled, and with placeholders in results
// for those that are refused or suspected. A person's image is never left out here:
// if the host refuses it, the turn fails and tells them.
func (f *Fitter) fitImages(ctx context.Context, history []event.Entry, suspects map[digest]bool) ([]event.Entry, error) {
	if !slices.ContainsFunc(history, func(entry event.Entry) bool { return slices.ContainsFunc(entry.Parts, isImage) }) {
		return history, nil
	}
	history = slices.Clone(history)
	for i := range history {
		entry := &history[i]
		entry.Parts = slices.Clone(entry.Parts)
		for j, part := range entry.Parts {
			if !isImage(part) {
				continue
			}
			if isResult(*entry) && f.leavesOut(part, suspects) {
				entry.Parts[j] = event.Part{Type: event.TextPart, Text: imagePlaceholder}
				continue
			}
			var err error
			if entry.Parts[j], err = f.limits.Image.fit(ctx, part); err != nil {
				return nil, err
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

// suspectImages adds to suspects the images of results that the model has not answered
// or, if there are none, all the earlier ones. It reports whether it added any.
func (f *Fitter) suspectImages(history []event.Entry, suspects map[digest]bool) (added bool) {
	answered := false
	for _, entry := range slices.Backward(history) {
		if entry.Role == event.AssistantRole && !answered {
			if answered = true; added {
				break
			}
		}
		for _, image := range Images(entry) {
			if isResult(entry) && !f.leavesOut(image, suspects) {
				suspects[sha256.Sum256(image.Data)], added = true, true
			}
		}
	}
	return added
}

// learnImages is called once the host has taken a request without the suspects, which
// shows that they were the cause of its refusal.
func (f *Fitter) learnImages(suspects map[digest]bool, refusal error) {
	for d := range suspects {
		f.refused.add(d)
	}
	if len(suspects) > 0 {
		f.logger.Warn("images from tools are left out of the model's requests", "images", len(suspects), "reason", refusal)
	}
}
