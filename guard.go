package steerway

import (
	"errors"
	"fmt"
	"runtime/debug"
)

// errExited stands for the error of a user's code that never returned.
var errExited = errors.New("its goroutine was ended, as by runtime.Goexit or a test's Fatal")

// guard turns a panic in a user's code into an error.
func (rt *Runtime) guard(session string, run func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			rt.logger.Error("recovered from a panic", "session", session, "stack", string(debug.Stack()))
			err = fmt.Errorf("panic: %v", value)
		}
	}()
	if err = run(); err != nil {
		_ = err.Error() // a nil pointer in an error panics here, and not where it is recorded
	}
	return err
}

func (t *Turn) guard(run func() error) error { return t.session.rt.guard(t.session.id, run) }
