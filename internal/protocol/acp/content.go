package acp

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"path"
	"strings"
	"unicode/utf8"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/view"
)

// partsOf turns a prompt into a message's parts. The server judges their sizes
// and types.
func partsOf(blocks []sdk.ContentBlock) (parts []event.Part, err error) {
	for i, block := range blocks {
		part, err := partOf(block)
		if err != nil {
			return nil, event.ErrInvalid.Errorf("prompt[%d]: %v. Nothing was stored", i, err)
		}
		// Editors put blank text between mentions, and providers refuse a blank part.
		if part.Type != event.TextPart || strings.TrimSpace(part.Text) != "" {
			parts = append(parts, part)
		}
	}
	return parts, nil
}

func partOf(block sdk.ContentBlock) (event.Part, error) {
	switch {
	case block.Text != nil:
		return textPart(block.Text.Text), nil
	case block.Image != nil:
		data, err := decode(block.Image.Data)
		return event.Part{Type: event.ImagePart, MediaType: block.Image.MimeType, Data: data}, err
	case block.ResourceLink != nil:
		return textPart(fmt.Sprintf("@%s (%s)", block.ResourceLink.Name, place(block.ResourceLink.Uri))), nil
	case block.Resource == nil:
	case block.Resource.Resource.TextResourceContents != nil:
		file := block.Resource.Resource.TextResourceContents
		return attachment(file.Uri, file.Text), nil
	case block.Resource.Resource.BlobResourceContents != nil:
		return blobPart(block.Resource.Resource.BlobResourceContents)
	}
	return event.Part{}, errors.New("only text, images, resource links and embedded resources can be sent")
}

func blobPart(blob *sdk.BlobResourceContents) (event.Part, error) {
	data, err := decode(blob.Blob)
	switch {
	case err != nil:
		return event.Part{}, err
	case blob.MimeType != nil && strings.HasPrefix(strings.ToLower(*blob.MimeType), "image/") && !utf8.Valid(data):
		return event.Part{Type: event.ImagePart, MediaType: *blob.MimeType, Data: data}, nil
	case bytes.HasPrefix(data, []byte("%PDF-")):
		return event.Part{Type: event.FilePart, Name: path.Base(place(blob.Uri)), MediaType: event.PDF, Data: data}, nil
	case !utf8.Valid(data):
		return event.Part{}, fmt.Errorf("%.200q is not text, an image or a PDF; send a link to it instead", blob.Uri)
	}
	return attachment(blob.Uri, string(data)), nil
}

func decode(encoded string) ([]byte, error) {
	data, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return nil, fmt.Errorf("its data is not base64: %w", err)
	}
	return data, nil
}

func textPart(text string) event.Part { return event.Part{Type: event.TextPart, Text: text} }

func attachment(uri, text string) event.Part { return textPart(place(uri) + ":\n" + fenced(text)) }

// place gives a local file as its path, which is what tools take.
func place(uri string) string {
	u, err := url.Parse(uri)
	switch {
	case err != nil || u.Scheme != "file" || u.Host != "" || u.Path == "":
		return uri
	case u.Fragment != "":
		return u.Path + "#" + u.Fragment
	}
	return u.Path
}

// fenced makes a Markdown code block that the text cannot end.
func fenced(text string) string {
	longest, run := 2, 0
	for _, r := range text {
		if run++; r != '`' {
			run = 0
		}
		longest = max(longest, run)
	}
	fence := strings.Repeat("`", longest+1)
	return fence + "\n" + strings.TrimSuffix(text, "\n") + "\n" + fence
}

func blocksOf(content event.Content) (blocks []sdk.ContentBlock) {
	if len(content.Parts) == 0 {
		return []sdk.ContentBlock{sdk.TextBlock(cmp.Or(content.Text, view.NotShown))}
	}
	var gap string
	for _, part := range content.Parts {
		switch part.Type {
		case event.ImagePart:
			blocks = append(blocks, sdk.ImageBlock(base64.StdEncoding.EncodeToString(part.Data), part.MediaType))
		case event.FilePart:
			blocks, gap = append(blocks, sdk.TextBlock(gap+"(the file "+part.Name+")")), "\n\n"
		default:
			blocks, gap = append(blocks, sdk.TextBlock(gap+part.Text)), "\n\n"
		}
	}
	return blocks
}
