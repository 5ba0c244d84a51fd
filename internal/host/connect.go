package host

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/steerway/steerway/client"
	"github.com/steerway/steerway/event"
)

const (
	// pollEvery is how often a folder is asked for its owner. It is less than
	// the client's pause before it tries an address again.
	pollEvery = 25 * time.Millisecond
	// handover bounds the wait for a server that is starting or stopping.
	handover = 15 * time.Second
)

// ErrGone says that a folder's server ended while it was in use.
var ErrGone = errors.New("the server has stopped")

// Conn is a client of one server.
type Conn struct {
	*client.Client
	// Owner is zero if the server is not the data folder's.
	Owner Owner
	// Host is set if the server runs in this process. The caller shuts it down.
	Host *Host

	folder      Folder
	url         string
	tokenSource string
	attended    trees
}

// Connect returns a client of the server at url or, if that is empty, of the one
// that owns the folder. The folder's token goes to its owner only.
func Connect(folder Folder, url string) (*Conn, error) {
	token, err := tokenFromEnvironment()
	if err != nil {
		return nil, err
	}
	c := &Conn{folder: folder, url: strings.TrimRight(strings.TrimSpace(url), "/"), tokenSource: tokenVariable}
	if c.url == "" || token == "" {
		c.Owner, err = folder.Owner()
		if c.url != "" && !strings.EqualFold(c.url, c.Owner.URL) && "http://"+c.url != c.Owner.URL {
			return nil, fmt.Errorf("set %s to the token of the server that --url names; the token in %s goes only to that folder's own server", tokenVariable, folder)
		} else if err != nil {
			return nil, err
		}
		c.url = c.Owner.URL
	}
	if token == "" {
		c.tokenSource = folder.file(tokenFile)
		if token, err = folder.token(); err != nil {
			return nil, err
		}
	}
	if c.Client, err = client.New(c.url, token); err != nil {
		return nil, fmt.Errorf("--url: %w", err)
	}
	return c, nil
}

// ConnectOrStart returns a client of the folder's server, and starts a temporary
// one if none runs.
func ConnectOrStart(ctx context.Context, opts Options) (*Conn, error) {
	opts.Temporary = true
	for deadline := time.Now().Add(handover); ; {
		if c, err := Connect(opts.Folder, ""); !errors.Is(err, ErrNoServer) {
			return c, err
		}
		h, err := Start(ctx, opts)
		if err == nil {
			c, err := Connect(opts.Folder, "")
			if err != nil {
				return nil, errors.Join(err, h.Shutdown(ctx))
			}
			c.Host = h
			return c, nil
		}
		if !errors.Is(err, errOwned) || time.Now().After(deadline) {
			return nil, err
		}
		if err := pause(ctx); err != nil {
			return nil, err
		}
	}
}

// Reconnect waits until a server owns the folder again, and returns its client.
func (c *Conn) Reconnect(ctx context.Context) (*Conn, error) {
	for {
		if next, err := Connect(c.folder, ""); !errors.Is(err, ErrNoServer) {
			return next, err
		}
		if err := pause(ctx); err != nil {
			return nil, err
		}
	}
}

// Use calls f, which makes the requests. If the server stops owning the folder,
// f's context ends and the error is [ErrGone]: the client must not keep trying a
// port that another program may take.
func (c *Conn) Use(ctx context.Context, f func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if c.Owner != (Owner{}) {
		go func() {
			defer cancel()
			for pause(ctx) == nil && !c.Gone() {
			}
		}()
	}
	err := f(ctx)
	switch {
	case errors.Is(err, event.ErrUnauthorized):
		return fmt.Errorf("the server at %s refused the token from %s (%w); set %s to one that it takes", c.url, c.tokenSource, err, tokenVariable)
	case err != nil && c.Gone():
		return fmt.Errorf("%w; start it again, and it goes on with all that it had accepted", ErrGone)
	}
	return err
}

// Gone reports whether the server has stopped owning the data folder.
func (c *Conn) Gone() bool {
	if c.Owner == (Owner{}) {
		return false
	}
	now, _ := c.folder.Owner() // one that cannot be told is not trusted
	return now != c.Owner
}

func pause(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(pollEvery):
		return nil
	}
}
