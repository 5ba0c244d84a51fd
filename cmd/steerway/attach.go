package main

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/steerway/steerway/event"
)

func readFile(ctx context.Context, path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return readAll(ctx, f)
}

func readImage(ctx context.Context, path string) (event.Part, error) {
	data, err := readFile(ctx, path)
	if err != nil {
		return event.Part{}, err
	}
	mediaType := http.DetectContentType(data)
	if !strings.HasPrefix(mediaType, "image/") {
		return event.Part{}, fmt.Errorf("%s is not an image; attach a PNG, JPEG, GIF or WebP file, or use --file for a PDF or text", path)
	}
	return event.Part{Type: event.ImagePart, MediaType: mediaType, Data: data}, nil
}

// readAttachment takes any file for text that is neither an image nor a PDF. The server refuses
// one that is not what it is taken for.
func readAttachment(ctx context.Context, path string) (event.Part, error) {
	data, err := readFile(ctx, path)
	if err != nil {
		return event.Part{}, err
	}
	part := event.Part{Type: event.FilePart, Name: filepath.Base(path), MediaType: "text/plain", Data: data}
	switch detected := http.DetectContentType(data); {
	case len(data) == 0:
		return part, fmt.Errorf("%s is empty", path)
	case detected == "image/png", detected == "image/jpeg", detected == "image/gif", detected == "image/webp":
		return event.Part{Type: event.ImagePart, MediaType: detected, Data: data}, nil
	case detected == event.PDF, strings.EqualFold(filepath.Ext(path), ".pdf"):
		part.MediaType = event.PDF
	}
	return part, nil
}
