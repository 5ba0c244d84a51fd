//go:build !unix

package pgtest

import (
	"errors"
	"syscall"
)

func accountFor(string) (*syscall.SysProcAttr, error) { return nil, errors.ErrUnsupported }
