package server

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"math"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/golang-jwt/jwt/v5"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/machine"
	"github.com/steerway/steerway/internal/protocol"
)

const (
	defaultTTL = 24 * 60 * 60
	maxTTL     = 365 * defaultTTL
	maxName    = 128
	maxToken   = 4 << 10
)

// A prefix has no "~", so a child is within reach exactly when its root is.
var prefixPattern = regexp.MustCompile(`^[\w.:@-]{0,128}$`)

var allScopes = []event.Scope{
	event.ScopeRead, event.ScopeInspect, event.ScopeSend, event.ScopeControl, event.ScopeStop,
	event.ScopeAnswer, event.ScopeApprove, event.ScopeNotify, event.ScopeWork,
}

// keys come from the server's token alone, so that replicas agree.
type keys struct {
	digest  [sha256.Size]byte
	signing []byte
}

func keysOf(token string) *keys {
	mac := hmac.New(sha256.New, []byte(token))
	mac.Write([]byte("steerway scoped tokens 1"))
	return &keys{digest: sha256.Sum256([]byte(token)), signing: mac.Sum(nil)}
}

type claims struct {
	jwt.RegisteredClaims
	Prefix string        `json:"prefix"`
	Scopes []event.Scope `json:"scopes"`
	Tenant string        `json:"tenant,omitempty"`
	// MadeAfter is the time of the last revocation before the token was made, in microseconds.
	MadeAfter int64 `json:"after,omitempty"`
	// Exp keeps the milliseconds, which the library's own field would cut.
	Exp float64 `json:"exp"`
}

func (c claims) expires() time.Time { return time.UnixMilli(int64(math.Round(c.Exp * 1000))).UTC() }

func (c claims) GetExpirationTime() (*jwt.NumericDate, error) {
	return &jwt.NumericDate{Time: c.expires()}, nil
}

var errWrongToken = event.ErrUnauthorized.Errorf("the token is wrong; use the one that this server was started with, or one made from it")

// identify returns errWrongToken for any token that is not this server's.
func (k *keys) identify(token string) (caller, error) {
	// Comparing digests hides the token's length too.
	if given := sha256.Sum256([]byte(token)); subtle.ConstantTimeCompare(given[:], k.digest[:]) == 1 {
		return caller{Caller: protocol.Caller{Grant: event.Grant{Scopes: allScopes}}, owner: true}, nil
	}
	if len(token) > maxToken {
		return caller{}, errWrongToken
	}
	var c claims
	_, err := jwt.ParseWithClaims(token, &c, func(*jwt.Token) (any, error) { return k.signing, nil },
		jwt.WithValidMethods([]string{jwt.SigningMethodHS256.Alg()}), jwt.WithStrictDecoding())
	switch {
	case errors.Is(err, jwt.ErrTokenExpired):
		return caller{}, errExpired(c.expires())
	case err != nil:
		return caller{}, errWrongToken
	}
	g := event.Grant{Name: c.Subject, Prefix: c.Prefix, Scopes: c.Scopes, Tenant: cmp.Or(c.Tenant, c.Prefix), Expires: c.expires()}
	return caller{Caller: protocol.Caller{Grant: g}, revocable: true, madeAfter: c.MadeAfter}, nil
}

func errExpired(at time.Time) error {
	return event.ErrUnauthorized.Errorf("the token expired at %s; get a new one", at.UTC().Format(time.RFC3339))
}

// checked returns a grant with its scopes spelt and ordered in one way.
func checked(g event.Grant) (event.Grant, error) {
	switch {
	case strings.TrimSpace(g.Name) == "" || len(g.Name) > maxName || !utf8.ValidString(g.Name) || strings.ContainsFunc(g.Name, unicode.IsControl):
		return g, event.ErrInvalid.Errorf("name must be one line of 1 to %d bytes: who the sender is", maxName)
	case !prefixPattern.MatchString(g.Prefix):
		return g, event.ErrInvalid.Errorf(`the prefix %.140q cannot begin a session's id: use at most 128 letters, digits and "._:@-"`, g.Prefix)
	}
	if g.Tenant = cmp.Or(strings.TrimSpace(g.Tenant), g.Prefix); machine.CheckTenant(g.Tenant) != nil {
		return g, machine.CheckTenant(g.Tenant)
	}
	given := map[event.Scope]bool{}
	for _, scope := range g.Scopes {
		if !slices.Contains(allScopes, machine.Folded(scope)) {
			return g, event.ErrInvalid.Errorf("%.40q is not a scope; use any of: %s", string(scope), joined(allScopes, ", "))
		}
		given[machine.Folded(scope)] = true
	}
	g.Scopes = slices.DeleteFunc(slices.Clone(allScopes), func(scope event.Scope) bool { return !given[scope] })
	return g, nil
}

func joined(scopes []event.Scope, by string) string {
	names := make([]string, len(scopes))
	for i, scope := range scopes {
		names[i] = string(scope)
	}
	return strings.Join(names, by)
}

func createToken(x *exchange, req event.TokenRequest) error {
	g, err := checked(event.Grant{Name: strings.TrimSpace(req.Name), Prefix: req.Prefix, Scopes: req.Scopes, Tenant: req.Tenant})
	ttl := defaultTTL
	if req.TTL != nil {
		ttl = *req.TTL
	}
	switch {
	case err != nil:
		return err
	case len(g.Scopes) == 0:
		return event.ErrInvalid.Errorf("scopes is empty; give any of: %s", joined(allScopes, ", "))
	case ttl < 1 || ttl > maxTTL:
		return event.ErrInvalid.Errorf("ttl is %d; use 1 to %d seconds, which is 365 days", ttl, maxTTL)
	}
	expires := time.Now().Add(time.Duration(ttl) * time.Second)
	c := claims{RegisteredClaims: jwt.RegisteredClaims{Subject: g.Name}, Prefix: g.Prefix, Scopes: g.Scopes, Tenant: g.Tenant, Exp: float64(expires.UnixMilli()) / 1000}
	if c.MadeAfter, err = x.server.revocations.refresh(x.ctx, 0); err != nil {
		return err
	}
	token, err := jwt.NewWithClaims(jwt.SigningMethodHS256, c).SignedString(x.server.keys.signing)
	if err != nil {
		return err
	}
	return x.json(http.StatusCreated, "application/json", event.Token{Token: token, Expires: c.expires()})
}

func getGrant(x *exchange) error { return x.ok(x.caller.Grant, nil) }
