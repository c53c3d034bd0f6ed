// Package version says which release this program is.
package version

import "runtime/debug"

// stamp is set by the linker; see scripts/build.
var stamp string

// String is the version of a release, or else what Go recorded of the module.
func String() string {
	if stamp != "" {
		return stamp
	}
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" {
		return build.Main.Version
	}
	return "(devel)"
}
