package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/mattn/go-isatty"

	"github.com/steerway/steerway/internal/plainjson"
)

// maxInput bounds what is read for one message. The server sets the real limit.
const maxInput = 256 << 20

func isTerminal(f *os.File) bool { return isatty.IsTerminal(f.Fd()) }

// printJSON writes a value to standard output, as one line of JSON.
func printJSON(value any) error { return plainjson.Write(os.Stdout, value) }

// messageText joins the words of a command line. A last "-" is standard input,
// which follows any others as a paragraph of its own.
func messageText(ctx context.Context, words []string) (string, error) {
	text := strings.Join(words, " ")
	if endsOnInput(words) {
		data, err := readAll(ctx, os.Stdin)
		if err != nil {
			return "", fmt.Errorf("cannot read standard input: %w", err)
		}
		if text = strings.TrimPrefix(string(data), "\ufeff"); len(words) > 1 {
			text = strings.Join(words[:len(words)-1], " ") + "\n\n" + text
		}
	}
	// JSON would replace the stray bytes without a word.
	if !utf8.ValidString(text) {
		return "", errors.New("the message is not UTF-8 text; convert it, with iconv for example")
	}
	return text, nil
}

func endsOnInput(words []string) bool { return len(words) > 0 && words[len(words)-1] == "-" }

// warnOfUnreadInput tells a person that piped input is ignored without a "-". A program
// that starts this one often leaves it a pipe that never ends, so none is read unasked.
func warnOfUnreadInput(words []string) {
	if in, err := os.Stdin.Stat(); err == nil && in.Mode()&os.ModeCharDevice == 0 && isTerminal(os.Stderr) && !endsOnInput(words) {
		notef("standard input is not read; to send it too, end the command with -")
	}
}

// readAll gives up when ctx ends, since a signal does not end a read.
func readAll(ctx context.Context, r io.Reader) ([]byte, error) {
	var data []byte
	done := make(chan error, 1)
	go func() {
		var err error
		if data, err = io.ReadAll(io.LimitReader(r, maxInput+1)); len(data) > maxInput {
			err = errors.New("it is larger than 256 MiB")
		}
		done <- err
	}()
	select {
	case err := <-done:
		return data, err
	case <-ctx.Done():
		return nil, exitWith(exitSignal, "nothing was sent")
	}
}
