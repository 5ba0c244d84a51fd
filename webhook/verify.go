package webhook

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	standard "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/steerway/steerway/event"
)

// Verify reads a webhook's request, and returns its change if it was signed with secret
// within five minutes of now. secret is as in an [Endpoint]; if it holds several, any will do.
// The change has no Cursor. It may be a repeat, which has the same Log and Seq.
func Verify(r *http.Request, secret string) (change event.FleetChange, _ error) {
	keys, err := parseSecrets(secret)
	if err != nil {
		return change, fmt.Errorf("webhook: %w", err)
	}
	body, err := io.ReadAll(http.MaxBytesReader(nil, r.Body, maxBody))
	if err != nil {
		return change, fmt.Errorf("webhook: cannot read the request: %w", err)
	}
	for _, key := range keys {
		if err = key.Verify(body, r.Header); err == nil {
			break
		}
	}
	if err != nil {
		return change, fmt.Errorf("webhook: %w", err)
	}
	if json.Unmarshal(body, &change) != nil || change.Type == "" || change.Session == "" {
		return event.FleetChange{}, errors.New("webhook: the request is signed, but its body is not a change")
	}
	return change, nil
}

// The Standard Webhooks specification sets these bounds on the bytes of a key.
const minKey, maxKey = 24, 64

var errSecret = errors.New(`the secret must be "whsec_" and the base64 of 24 to 64 random bytes; make one with: echo "whsec_$(openssl rand -base64 32)"`)

// parseSecrets returns at least one key, or an error that does not quote the text.
func parseSecrets(text string) (keys []*standard.Webhook, _ error) {
	for secret := range strings.FieldsSeq(text) {
		raw, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, "whsec_"))
		if err != nil || len(raw) < minKey || len(raw) > maxKey {
			return nil, errSecret
		}
		key, err := standard.NewWebhookRaw(raw)
		if err != nil {
			return nil, err
		}
		keys = append(keys, key)
	}
	if len(keys) == 0 {
		return nil, errSecret
	}
	return keys, nil
}
