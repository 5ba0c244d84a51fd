package host

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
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

	folder             Folder
	token, tokenSource string
	url                string
}

// Connect returns a client of the server at address or, if that is empty, of one that
// runs on the folder: the one that has session, if any does. The folder's token goes
// to the folder's own servers only.
func Connect(folder Folder, address, session string) (*Conn, error) {
	token, err := tokenFromEnvironment()
	if err != nil {
		return nil, err
	}
	if address = strings.TrimRight(strings.TrimSpace(address), "/"); address != "" && token != "" {
		conn, err := newConn(folder, Owner{URL: address}, token, tokenVariable)
		if err != nil {
			return nil, fmt.Errorf("--url: %w", err)
		}
		conn.Owner = Owner{}
		return conn, nil
	}
	servers, err := folder.servers(session, token != "")
	for _, server := range servers {
		if err == nil && (address == "" || strings.EqualFold(address, server.URL) || "http://"+address == server.URL) {
			return connectTo(folder, server)
		}
	}
	if address != "" {
		return nil, fmt.Errorf("set %s to the token of the server that --url names; the token in %s goes only to that folder's own server", tokenVariable, folder)
	}
	return nil, err
}

func connectTo(folder Folder, server Owner) (*Conn, error) {
	token, err := tokenFromEnvironment()
	source := tokenVariable
	if err == nil && token == "" {
		source = folder.file(tokenFile)
		token, err = folder.token()
	}
	if err != nil {
		return nil, err
	}
	return newConn(folder, server, token, source)
}

func newConn(folder Folder, server Owner, token, tokenSource string) (*Conn, error) {
	api, err := client.New(server.URL, token)
	return &Conn{Client: api, Owner: server, folder: folder, url: server.URL, token: token, tokenSource: tokenSource}, err
}

// ConsoleLink returns the address of the web console, with the token, and at session
// unless that is empty.
func (c *Conn) ConsoleLink(session string) string {
	link := c.url + "/#token=" + url.QueryEscape(c.token)
	if !strings.Contains(c.url, "://") {
		link = "http://" + link
	}
	if session != "" {
		link += "&session=" + url.QueryEscape(session)
	}
	return link
}

// CheckRuns says why nothing on the data folder would run a session's work now, or
// returns nil. It also returns nil if it cannot tell.
func (c *Conn) CheckRuns(ctx context.Context, session string) error {
	unclaimed := c.Owner.Temporary() && !c.Owner.has(session) && c.folder.checkFree(session) == nil
	if !unclaimed && (c.Owner.Temporary() || len(c.Owner.Demos) == 0) {
		return nil
	}
	var info event.Session
	_ = c.Use(ctx, func(ctx context.Context) (err error) { // the session may be new, or the token may not read it
		info, err = c.Session(session).Info(ctx)
		return err
	})
	if unclaimed && !slices.Contains(c.Owner.External, info.Agent) {
		return fmt.Errorf("no running chat, run or acp has session %s, so its work waits; open it with `steerway chat --session %[1]s`, or quit those and start `steerway serve`", rootOf(session))
	}
	return c.Owner.CheckDemo(info.Overview)
}

// Reconnect waits until a server runs on the folder again, and returns its client.
func (c *Conn) Reconnect(ctx context.Context, session string) (*Conn, error) {
	for {
		if next, err := Connect(c.folder, "", session); !errors.Is(err, ErrNoServer) {
			return next, err
		}
		if err := pause(ctx); err != nil {
			return nil, err
		}
	}
}

// Use calls f, which makes the requests. If the folder's server stops,
// f's context ends and the error is [ErrGone]: the client must not keep trying a
// port that another program may take.
func (c *Conn) Use(ctx context.Context, f func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if c.Owner.URL != "" {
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

// Gone reports whether the server was the data folder's, and has stopped.
func (c *Conn) Gone() bool { return c.Owner.URL != "" && !c.folder.listens(c.Owner) }

func pause(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(pollEvery):
		return nil
	}
}
