// Package acp lets an editor use a server through the Agent Client Protocol. It holds no
// rules and no queue: it decodes prompts as messages, and encodes the view as updates.
//
// Begin at [Serve]. prompt.go has the way in, and session.go and thread.go the way out.
package acp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/cli/host"
	"github.com/steerway/steerway/internal/version"
)

// The codes of JSON-RPC and of the protocol.
const (
	codeParse          = -32700
	codeInvalidRequest = -32600
	codeInvalidParams  = -32602
	codeInternal       = -32603
	codeNotFound       = -32002
)

// Options say where the editor and the server are.
type Options struct {
	In  io.Reader
	Out io.Writer
	// Server names the data folder, and the server to start if `steerway serve` does not run there.
	// It needs a SessionMCP, which the caller closes.
	Server host.Options
	// Warn writes a line to the editor's log.
	Warn func(format string, args ...any)
	// Hint spells out a command that reaches the same data folder.
	Hint func(command, rest string) string
}

// agent is one editor's connection.
type agent struct {
	Options
	// life ends with the connection. Work never hangs on a request's own context,
	// since only session/cancel may stop it.
	life   context.Context
	wire   *wire
	editor *sdk.Connection
	// link is the connection to the server on which new sessions are made.
	link *host.Link

	// linking guards links, which has link and one more for each other model that a
	// loaded session remembers.
	linking sync.Mutex
	links   []*host.Link

	mu       sync.Mutex
	hasForms bool
	sessions map[sdk.SessionId]*session
}

// Serve answers the editor until its input or ctx ends, which stops no turn. It
// returns the servers that it has started, for the caller to shut down.
func Serve(ctx context.Context, opts Options) (own []*host.Host, err error) {
	life, end := context.WithCancel(ctx)
	defer end()
	link, err := host.NewLink(life, opts.Server)
	if err != nil {
		return nil, err
	}
	a := &agent{Options: opts, life: life, wire: newWire(opts.In, opts.Out), link: link, links: []*host.Link{link}, sessions: map[sdk.SessionId]*session{}}
	a.editor = sdk.NewConnection(a.handle, a.wire, a.wire)
	a.editor.SetLogger(opts.Server.Logger)
	a.wire.start()
	select {
	case <-a.editor.Done():
		err = a.wire.in.Err()
	case <-ctx.Done():
	}
	end()
	if err != nil {
		err = fmt.Errorf("cannot read from the editor, whose lines may have %d MiB: %w", maxLine>>20, err)
	}
	a.linking.Lock()
	defer a.linking.Unlock()
	for _, link := range a.links {
		if server := link.Conn().Host; server != nil {
			own = append(own, server)
		}
	}
	return own, err
}

func (a *agent) handle(_ context.Context, method string, params json.RawMessage) (any, *sdk.RequestError) {
	call := a.wire.current()
	if !call.isRequest {
		defer call.release()
	}
	switch method {
	case sdk.AgentMethodInitialize:
		return answer(call, params, a.initialize)
	case sdk.AgentMethodSessionNew:
		return answer(call, params, a.newSession)
	case sdk.AgentMethodSessionLoad:
		return answer(call, params, a.loadSession)
	case sdk.AgentMethodSessionResume:
		return answer(call, params, a.resumeSession)
	case sdk.AgentMethodSessionClose:
		return answer(call, params, a.closeSession)
	case sdk.AgentMethodSessionList:
		return answer(call, params, a.listSessions)
	case sdk.AgentMethodSessionSetConfigOption:
		return answer(call, params, a.setConfigOption)
	case sdk.AgentMethodSessionPrompt:
		return answer(call, params, a.prompt)
	case sdk.AgentMethodSessionCancel:
		return answer(call, params, a.cancel)
	case steeringMethod:
		return answer(call, params, a.steer)
	}
	return nil, sdk.NewMethodNotFound(method)
}

func answer[P any](call *call, params json.RawMessage, method func(*call, P) (any, error)) (any, *sdk.RequestError) {
	var decoded P
	if err := json.Unmarshal(params, &decoded); err != nil && len(params) > 0 { // session/list needs none
		return nil, sdk.NewRequestError(codeInvalidParams, "the params do not fit the method: "+err.Error(), nil)
	}
	result, err := method(call, decoded)
	if err == nil {
		return result, nil
	}
	code := codeInternal
	switch {
	case errors.Is(err, event.ErrInvalid), errors.Is(err, event.ErrTooLarge):
		code = codeInvalidParams
	case errors.Is(err, event.ErrNotFound):
		code = codeNotFound
	}
	// Editors show the message, and seldom the data.
	return nil, sdk.NewRequestError(code, err.Error(), nil)
}

func (a *agent) initialize(_ *call, p sdk.InitializeRequest) (any, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	elicitation := p.ClientCapabilities.Elicitation
	a.hasForms = elicitation != nil && elicitation.Form != nil
	return sdk.InitializeResponse{
		ProtocolVersion: sdk.ProtocolVersionNumber,
		AgentInfo:       &sdk.Implementation{Name: "steerway", Title: new("Steerway"), Version: version.String()},
		AgentCapabilities: sdk.AgentCapabilities{
			LoadSession:        true,
			PromptCapabilities: sdk.PromptCapabilities{Image: true, EmbeddedContext: true},
			McpCapabilities:    sdk.McpCapabilities{Http: true},
			SessionCapabilities: sdk.SessionCapabilities{
				List: &sdk.SessionListCapabilities{}, Resume: &sdk.SessionResumeCapabilities{}, Close: &sdk.SessionCloseCapabilities{},
			},
		},
		AuthMethods: []sdk.AuthMethod{},
		Meta:        sdk.Meta{"steering": json.RawMessage(`{"supported":true}`)},
	}, nil
}
