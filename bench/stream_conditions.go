package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/steerway/steerway/bench/internal/measure"
	"github.com/steerway/steerway/event"
)

// A condition begins, and returns the function that ends it.

func undisturbed(context.Context) (func() ([]figure, error), error) {
	return func() ([]figure, error) { return nil, nil }, nil
}

// stickWatcher adds a watcher that reads nothing to a streaming session. Tokens
// would take an hour to fill its socket, so the session first gets a backlog.
func (c *crowd) stickWatcher(ctx context.Context) (func() ([]figure, error), error) {
	const messages, messageBytes = 16, 1 << 20
	s := c.api.Session(streamID(0))
	held := event.Message{Text: strings.Repeat("x", messageBytes), Target: event.NextTurn, Wake: new(false)}
	for range messages {
		if _, err := s.Send(ctx, held); err != nil {
			return nil, err
		}
	}
	events, err := c.request(ctx, http.MethodGet, "/v1/sessions/"+s.ID()+"/events", nil, http.Header{stuckHeader: {"1"}})
	if err != nil {
		return nil, err
	}
	return func() ([]figure, error) {
		defer events.Close()
		body, err := c.request(ctx, http.MethodGet, stuckPath, nil, nil)
		if err != nil {
			return nil, err
		}
		defer body.Close()
		var written int
		if _, err = fmt.Fscan(body, &written); err == nil && written >= messages*messageBytes {
			err = fmt.Errorf("the watcher was not stuck: its socket took %d bytes", written)
		}
		return nil, err
	}, nil
}

// sendLarge keeps one message of 20 MiB, the limit of a body, under way at all
// times. Text has a lower limit, so it is an image that does not compress.
func (c *crowd) sendLarge(ctx context.Context) (func() ([]figure, error), error) {
	image := make([]byte, (20<<20-1024)/4*3)
	rand.Read(image)
	copy(image, "\x89PNG\r\n\x1a\n")
	body, err := json.Marshal(event.Message{Mode: event.Inject, Parts: []event.Part{{Type: event.ImagePart, MediaType: "image/png", Data: image}}})
	if err != nil {
		return nil, err
	}
	var times []float64
	sending, stop := context.WithCancel(ctx)
	ended := make(chan error, 1)
	go func() {
		var err error
		for err == nil && (len(times) == 0 || sending.Err() == nil) {
			began := time.Now()
			var receipt io.ReadCloser
			if receipt, err = c.request(ctx, http.MethodPost, "/v1/sessions/large"+strconv.Itoa(len(times))+"/messages", body, nil); err == nil {
				times = append(times, measure.Micros(time.Since(began)))
				err = receipt.Close()
			}
		}
		ended <- err
	}()
	return func() ([]figure, error) {
		stop()
		if err := <-ended; err != nil {
			return nil, err
		}
		return []figure{{"send_p50", "µs", measure.Median(times), nil}}, c.verifyImage(ctx, "large0", len(image))
	}, nil
}

func (c *crowd) verifyImage(ctx context.Context, session string, size int) error {
	s := c.api.Session(session)
	info, err := s.Info(ctx)
	if err != nil {
		return err
	}
	if len(info.Inbox) != 1 || len(info.Inbox[0].Parts) != 1 {
		return errors.New("the large message is not in its inbox")
	}
	stored, err := s.Image(ctx, info.Inbox[0].Parts[0].Digest)
	if err == nil && len(stored.Data) != size {
		err = fmt.Errorf("the large message has %d bytes of %d", len(stored.Data), size)
	}
	return err
}
