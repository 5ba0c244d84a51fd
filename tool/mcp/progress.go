package mcp

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"strings"
	"sync"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// progress passes a server's reports to the output of the calls in flight.
type progress struct {
	mu      sync.Mutex
	outputs map[string]io.Writer
}

// watch returns a progress token. Nothing is written once forget has returned.
func (p *progress) watch(output io.Writer) (token string, forget func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.outputs == nil {
		p.outputs = map[string]io.Writer{}
	}
	token = rand.Text()
	p.outputs[token] = output
	return token, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.outputs, token)
	}
}

func (p *progress) report(_ context.Context, req *sdk.ProgressNotificationClientRequest) {
	if req.Params == nil {
		return
	}
	line := fmt.Sprintf("%.12g", req.Params.Progress)
	if req.Params.Total > 0 {
		line += fmt.Sprintf("/%.12g", req.Params.Total)
	}
	line = strings.TrimSpace(line + " " + clip(req.Params.Message, maxRemark))
	token, _ := req.Params.ProgressToken.(string)
	p.mu.Lock()
	defer p.mu.Unlock()
	if output := p.outputs[token]; output != nil {
		fmt.Fprintln(output, line)
	}
}
