//go:build !linux

package gitsweep

import "errors"

// Begin has nothing to do where no command can be confined.
func Begin(Options) (sweep func() ([]string, error)) {
	return func() ([]string, error) { return nil, errors.ErrUnsupported }
}
