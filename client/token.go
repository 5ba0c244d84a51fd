package client

import (
	"context"
	"net/http"
	"strconv"

	"github.com/steerway/steerway/event"
)

// CreateToken makes a token with fewer rights. It needs the server's own token.
// The token holds until it expires or is revoked, or the server's changes.
func (c *Client) CreateToken(ctx context.Context, req event.TokenRequest) (event.Token, error) {
	token, _, err := call[event.Token](ctx, c, request{method: http.MethodPost, root: "/v1/tokens", body: req})
	return token, err
}

// RevokeTokens ends the tokens that r describes and that have been made so far, on every
// replica within two seconds. It needs the server's own token.
func (c *Client) RevokeTokens(ctx context.Context, r event.Revocation) error {
	reply, err := c.fetch(ctx, request{method: http.MethodPost, root: "/v1/tokens/revoke", body: r})
	if err == nil && reply.status != http.StatusNoContent {
		return c.errForeign("HTTP " + strconv.Itoa(reply.status))
	}
	return err
}

// Grant says what the client's token may do.
func (c *Client) Grant(ctx context.Context) (event.Grant, error) {
	grant, _, err := call[event.Grant](ctx, c, request{method: http.MethodGet, root: "/v1/tokens/self"})
	return grant, err
}
