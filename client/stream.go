package client

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/steerway/steerway/event"
)

const maxFrame = 256 << 20

// A subscription reads server-sent events, across connections.
type subscription struct {
	client *Client
	// request returns the one that resumes where the last connection ended.
	request func() request
	// take is given each frame's id and data, and reports whether it wants more.
	take func(id string, data []byte) (more bool, err error)
	// takeID, unless nil, is the same for a frame that has only an id.
	takeID func(id string) (more bool)
}

// follow returns nil only if take wants no more.
func (s subscription) follow(ctx context.Context) error {
	c := s.client
	var body io.ReadCloser
	connect := func() (err error) {
		body, err = s.connect(ctx)
		return err
	}
	if err := c.retry(ctx, request{method: http.MethodGet}, connect); err != nil {
		return err
	}
	for {
		err := s.read(body)
		if !isTransient(err) {
			return err
		}
		for n := 0; isTransient(err); n++ {
			if err := sleep(ctx, c.firstPause<<min(n, 5)); err != nil {
				return err
			}
			err = connect()
		}
		if err != nil {
			return err
		}
	}
}

func isTransient(err error) bool {
	if foreign, ok := errors.AsType[*foreignStatus](err); ok {
		return foreign.status >= 500 || foreign.status == http.StatusTooManyRequests
	}
	_, passing := errors.AsType[*outage](err)
	return passing
}

func (s subscription) connect(ctx context.Context) (io.ReadCloser, error) {
	resp, err := s.client.open(ctx, s.request())
	if err != nil {
		return nil, err
	}
	if contentType := resp.Header.Get("Content-Type"); !strings.HasPrefix(contentType, "text/event-stream") {
		resp.Body.Close()
		return nil, s.client.errForeign(fmt.Sprintf("%q instead of an event stream", contentType))
	}
	return resp.Body, nil
}

// read yields the frames of one connection, and drops an unfinished last one.
func (s subscription) read(body io.ReadCloser) error {
	defer body.Close()
	lines := bufio.NewScanner(body)
	lines.Buffer(nil, maxFrame)
	var name, id string
	var data []byte
	for lines.Scan() && len(data) < maxFrame {
		field, value, _ := bytes.Cut(lines.Bytes(), []byte(":"))
		switch {
		case string(field) == "data":
			data = append(append(data, value...), '\n')
		case string(field) == "event":
			name = string(bytes.TrimSpace(value))
		case string(field) == "id":
			id = string(bytes.TrimSpace(value))
		case len(lines.Bytes()) == 0:
			if more, err := s.frame(name, id, data); !more {
				return err
			}
			name, id, data = "", "", nil
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) || len(data) >= maxFrame {
		return event.ErrTooLarge.Errorf("the next frame is over %d bytes; follow from the event after it", maxFrame)
	}
	return &outage{cause: io.ErrUnexpectedEOF}
}

func (s subscription) frame(name, id string, data []byte) (more bool, err error) {
	if name == "problem" {
		if problem := problemIn(data); problem != nil {
			return false, problem
		}
	}
	switch {
	case name == "" && len(data) > 0:
		return s.take(id, data)
	case name == "" && id != "" && s.takeID != nil:
		return s.takeID(id), nil
	}
	return true, nil
}
