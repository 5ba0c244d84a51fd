package history

import (
	"slices"

	"github.com/steerway/steerway/event"
)

// withImages puts the images that a tool showed after the text of its result.
func withImages(result event.Entry, images []event.Part) event.Entry {
	if len(images) > 0 {
		result.Parts = append([]event.Part{{Type: event.TextPart, Text: result.Text}}, images...)
	}
	return result
}

// OmitsImport reports whether an omission is of the conversation that the session began with.
func OmitsImport(b *event.HistoryOmitted) bool { return b.Message+b.Call == "" && !b.Images }

// OmitsAllMedia reports whether an omission is of the images or PDFs of every entry so far.
func OmitsAllMedia(b *event.HistoryOmitted) bool { return b.Message+b.Call == "" && b.Images }

// omit puts a placeholder in the entries that an omission names.
func omit(entries []event.Entry, b *event.HistoryOmitted) {
	if b.Call != "" {
		entries = entries[startOfLatestResults(entries, b.Call):]
	}
	for i, e := range entries {
		switch {
		case b.Message != "" && b.Message != e.Message, b.Call != "" && b.Call != e.Call:
		case !b.Images:
			entries[i].Content, entries[i].Remarks = event.Content{Text: b.Text}, nil
		case ImageTokens(e.Parts) > 0:
			parts := slices.Clone(e.Parts)
			for j := range parts {
				if parts[j].IsPDF() || parts[j].IsMedia() && !b.PDFs {
					parts[j] = event.Part{Type: event.TextPart, Text: b.Text}
				}
			}
			if entries[i].Content = event.ContentOf(parts); !slices.ContainsFunc(parts, func(part event.Part) bool { return part.Type != event.TextPart }) {
				entries[i].Parts = nil
			}
		}
	}
}

// startOfLatestResults returns the index after the last answer that precedes a call's latest
// result. A call that went on in the background has an earlier result too, which a host has taken.
func startOfLatestResults(entries []event.Entry, call string) int {
	found := false
	for i, e := range slices.Backward(entries) {
		if found && e.Role == event.AssistantRole && IsAnswer(e.Cut) {
			return i + 1
		}
		found = found || e.Call == call
	}
	return 0
}

// IsAnswer reports whether a reply that was cut in this way shows that the host took its request.
func IsAnswer(cut event.Cut) bool {
	return cut == "" || cut == event.CutByMaxTokens || cut == event.CutBySteer
}
