package client

import (
	"context"
	"net/http"

	"github.com/steerway/steerway/event"
)

// CreateToken makes a token with fewer rights. It needs the server's own token.
// Nothing is stored: the token holds until it expires or the server's changes.
func (c *Client) CreateToken(ctx context.Context, req event.TokenRequest) (event.Token, error) {
	token, _, err := call[event.Token](ctx, c, request{method: http.MethodPost, root: "/v1/tokens", body: req})
	return token, err
}

// Grant says what the client's token may do.
func (c *Client) Grant(ctx context.Context) (event.Grant, error) {
	grant, _, err := call[event.Grant](ctx, c, request{method: http.MethodGet, root: "/v1/tokens/self"})
	return grant, err
}
