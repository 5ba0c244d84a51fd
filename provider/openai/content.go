package openai

import (
	"strings"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/provider/internal/encoded"
)

const (
	paragraphBreak = "\n\n"
	maxToolName    = 64
)

// object is a JSON object. Its keys are written in order, so equal histories
// give equal bytes, which a host's cache needs.
type object = map[string]any

func dataURL(media event.Part) encoded.DataURL {
	return encoded.DataURL{MediaType: media.MediaType, Data: media.Data}
}

// pdfName ends in .pdf whatever the sender called the file, since a host may tell its type by that.
func pdfName(pdf event.Part) string { return strings.TrimSuffix(pdf.Name, ".pdf") + ".pdf" }

// The forms in which Chat Completions hosts take an image or a PDF.

func imageURLPart(media event.Part) object {
	return object{"type": "image_url", "image_url": object{"url": dataURL(media)}}
}

func filePart(pdf event.Part) object {
	return object{"type": "file", "file": object{"filename": pdfName(pdf), "file_data": dataURL(pdf)}}
}

func documentURLPart(pdf event.Part) object {
	return object{"type": "document_url", "document_name": pdfName(pdf), "document_url": dataURL(pdf)}
}

func function(tool steerway.ToolSpec) object {
	return object{"name": tool.Name, "description": tool.Description, "parameters": tool.Schema}
}

func paragraphs(first, second string) string {
	if first == "" || second == "" {
		return first + second
	}
	return first + paragraphBreak + second
}
