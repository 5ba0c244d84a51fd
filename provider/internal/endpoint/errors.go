package endpoint

import (
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/steerway/steerway"
)

const maxErrorText = 1000 // bytes

// The settings that an error can point to.
const (
	settingKey     = "api_key"
	settingModel   = "model"
	settingBaseURL = "base_url"
)

// ErrRoleOrder is wrapped by the refusal of a host that wants the user and the
// assistant to take strict turns.
var ErrRoleOrder = errors.New("the host wants roles to alternate")

// kindError wraps a sentinel without repeating its text.
type kindError struct {
	error
	kind error
}

func (e *kindError) Unwrap() []error { return []error{e.kind, e.error} }

// settingError is an error that a change to one setting would mend.
type settingError struct {
	error
	setting string
}

func mend(setting string, err error) error { return &settingError{error: err, setting: setting} }

func (e *settingError) Unwrap() error { return e.error }

// Setting returns "api_key", "model" or "base_url".
func (e *settingError) Setting() string { return e.setting }

// Fatalf returns an error that trying again will not mend. The text continues a
// sentence whose subject is the model and its host.
func (e *Endpoint) Fatalf(format string, args ...any) error {
	text := fmt.Sprintf("model %q at %s://%s%s ", e.model, e.base.Scheme, e.base.Host, e.base.Path) + fmt.Sprintf(format, args...)
	// Secrets go before the cut, which could leave half of one.
	text = e.withoutSecrets(text)
	text = strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " ")
	if len(text) > maxErrorText {
		text = text[:maxErrorText] + "…"
	}
	return errors.New(strings.ToValidUTF8(text, ""))
}

// Passingf is like [Endpoint.Fatalf], for a failure that is worth another try.
func (e *Endpoint) Passingf(format string, args ...any) error {
	return &steerway.RetryError{Err: e.Fatalf(format, args...)}
}
