package endpoint

import "errors"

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

func (e *kindError) Unwrap() error { return e.kind }

// settingError is an error that a change to one setting would mend.
type settingError struct {
	error
	setting string
}

func mend(setting string, err error) error { return &settingError{error: err, setting: setting} }

func (e *settingError) Unwrap() error { return e.error }

// Setting returns "api_key", "model" or "base_url".
func (e *settingError) Setting() string { return e.setting }
