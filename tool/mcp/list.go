package mcp

import (
	"context"
	"fmt"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/steerway/steerway"
)

// A listing has a server's tools by its own names for them. A tool is nil if the SDK
// refused it.
type listing map[string]*sdk.Tool

func listTools(ctx context.Context, session *sdk.ClientSession) (listing, error) {
	tools := listing{}
	for cursor := ""; ; {
		page, err := session.ListTools(ctx, &sdk.ListToolsParams{Cursor: cursor})
		if answer := answerIn(err); answer != nil && (answer.Code == jsonrpc.CodeMethodNotFound || toolCapabilities(session) == nil) {
			return tools, nil // the server has only prompts or resources
		} else if err != nil {
			return nil, err
		}
		names, _ := page.Meta[allNames].([]any)
		for _, name := range names {
			tools[fmt.Sprint(name)] = nil
		}
		for _, tool := range page.Tools {
			tools[tool.Name] = tool
		}
		if len(tools) > maxListed {
			return nil, fmt.Errorf("it lists more than %d tools: set it up to offer fewer", maxListed)
		}
		if cursor = page.NextCursor; cursor == "" {
			return tools, nil
		}
	}
}

func toolCapabilities(session *sdk.ClientSession) *sdk.ToolCapabilities {
	if capabilities := session.InitializeResult().Capabilities; capabilities != nil {
		return capabilities.Tools
	}
	return nil
}

// CurrentTools is [Conn.Tools] after the list has been read again, if it may have
// changed. Call it from [steerway.Agent.MoreTools]. If the server is down, or takes
// more than five seconds, it returns the last list: the only error is that of ctx.
func (c *Conn) CurrentTools(ctx context.Context) ([]steerway.Tool, error) {
	if waiting := c.startRefresh(); waiting != nil {
		select {
		case <-waiting:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return c.Tools(), nil
}

// startRefresh returns a channel that is closed when there is no more point in
// waiting, or nil if the list is current. One refresh runs at a time, and goes on in
// the background, so a server that hangs does not delay every turn.
func (c *Conn) startRefresh() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.refreshing != nil || c.life.Err() != nil || !c.stale.Swap(false) && !c.polled {
		return c.refreshing
	}
	waiting, done := context.WithTimeout(c.life, refreshWait)
	c.refreshing = waiting.Done()
	c.links.Go(func() {
		defer done()
		if err := c.refresh(); err != nil && c.life.Err() == nil {
			c.stale.Store(true)
			c.opts.Logger.Warn("could not list an MCP server's tools again, so the last list stays", "server", c.opts.Name, "error", err)
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.refreshing = nil
	})
	return c.refreshing
}

// awaitRefresh holds a call over HTTP back while the tools are being listed, since
// the SDK is then without the schemas from which it takes some of the call's headers.
func (c *Conn) awaitRefresh(ctx context.Context) {
	c.mu.Lock()
	waiting := c.refreshing
	c.mu.Unlock()
	if waiting != nil && c.opts.URL != "" {
		select {
		case <-waiting:
		case <-ctx.Done():
		}
	}
}

func (c *Conn) refresh() error {
	ctx, cancel := context.WithTimeout(c.life, connectTimeout)
	defer cancel()
	l, err := c.liveLink(ctx)
	if err != nil {
		return err
	}
	listed, err := await(ctx, func() (listing, error) { return listTools(ctx, l.session) })
	if err != nil {
		if c.opts.URL != "" {
			l.retire() // the SDK has dropped the schemas from which it takes a call's headers
		}
		return l.explain(err)
	}
	c.adopt(l, listed)
	return nil
}

// adopt makes what a link has listed the connection's tools, and logs each warning
// that the list before it did not have.
func (c *Conn) adopt(l *link, listed listing) {
	capabilities := toolCapabilities(l.session)
	c.mu.Lock()
	known := c.warnings
	c.tools, c.warnings = c.adapt(listed)
	c.instructions = l.session.InitializeResult().Instructions
	// A stream held open for notifications would miss those sent while it is broken.
	c.polled = c.opts.URL != "" && capabilities != nil && capabilities.ListChanged
	warnings := c.warnings
	c.mu.Unlock()
	for _, warning := range warnings {
		if !slices.Contains(known, warning) {
			c.opts.Logger.Warn(warning, "server", c.opts.Name)
		}
	}
}
