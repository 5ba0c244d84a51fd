package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/steerway/steerway"
)

const uncertain = "The call may have had effects, and was not repeated: check before you call again"

func (c *Conn) run(ctx context.Context, tool string, call *steerway.Call) (string, error) {
	open, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.life, cancel)()

	c.awaitRefresh(open)
	l, err := c.liveLink(open)
	switch {
	case ctx.Err() != nil:
		return "", ctx.Err()
	case c.life.Err() != nil:
		return "", c.errorf("has been closed, so the call was not sent")
	case err != nil:
		return "", c.errorf("is down, so the call was not sent: %w", err)
	}

	params := &sdk.CallToolParams{Name: tool, Meta: c.callMeta(call)}
	if len(call.Input) > 0 {
		params.Arguments = call.Input
	}
	token, forget := c.progress.watch(call.Output)
	defer forget()
	params.SetProgressToken(token)
	limited, stop := context.WithTimeout(open, c.opts.Timeout)
	defer stop()
	result, err := l.call(limited, params)
	switch {
	case err == nil:
		return c.outcome(result, call)
	case ctx.Err() != nil:
		return "", ctx.Err()
	case c.life.Err() != nil:
		return "", c.errorf("was closed during the call. %s", uncertain)
	case limited.Err() != nil:
		return "", c.errorf("gave no result within %v, and was told to cancel. %s", c.opts.Timeout, uncertain)
	case errors.Is(err, errSignIn):
		return "", c.errorf("refused the call: %w", l.explain(err))
	case answerIn(err) != nil:
		return "", c.errorf("answered with an error: %s", clip(c.opts.redact(answerIn(err).Message), maxRemark))
	}
	defer l.retire()
	return "", c.errorf("was lost during the call. %s. The cause: %w", uncertain, l.explain(err))
}

// callMeta returns what the server is told about a call, apart from its input. The model
// can write none of it, so the server may rely on it.
func (c *Conn) callMeta(call *steerway.Call) sdk.Meta {
	meta := sdk.Meta{"steerway/key": call.Key}
	if c.opts.SendMetadata == nil {
		return meta
	}
	chosen := map[string]string{}
	for _, key := range c.opts.SendMetadata {
		if value, has := call.Metadata[key]; has {
			chosen[key] = value
		}
	}
	meta["steerway/session"], meta["steerway/metadata"] = call.Session, chosen
	return meta
}

func (c *Conn) outcome(result *sdk.CallToolResult, call *steerway.Call) (string, error) {
	switch {
	case result.NeedsInput():
		return "", c.errorf("asked for more input, which Steerway cannot give it, so the call did not finish. %s", uncertain)
	case result.IsError:
		text := cmp.Or(resultText(result, nil), "the tool failed, and gave no reason")
		return "", errors.New(clip(c.opts.redact(text), maxResult))
	}
	return clip(resultText(result, call), maxResult), nil
}

func (c *Conn) errorf(format string, args ...any) error {
	return fmt.Errorf("the MCP server %q %w", c.opts.Name, fmt.Errorf(format, args...))
}
