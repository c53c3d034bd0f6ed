package tool

import "testing"

// WithoutGuard has a test run as on a system that cannot guard names.
func WithoutGuard(t *testing.T) {
	before := canGuardNames
	canGuardNames = func() bool { return false }
	t.Cleanup(func() { canGuardNames = before })
}
