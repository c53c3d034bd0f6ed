// Package bridge is the first thing to run in a tool's sandbox. It hands the backend
// what can only be made in there, and becomes the tool.
//
// A program that imports it does so when started as [Path], and does it before nearly all
// other packages are initialised, which would take longer than making the sandbox. Go
// initialises a package after those that it imports, so this one must import next to nothing.
package bridge

const (
	// Path is where a sandbox has this program. Its arguments are what is wanted, and then the tool's.
	Path = "/run/wirelatch/bridge"

	// FD is a socket to the backend.
	FD = 4

	// Network asks for a listener at Port. Names asks for the listener of a seccomp
	// filter, which is read from FD, and for the sandbox's top folder.
	Network, Names = 'n', 'w'

	// Port is free, since the sandbox has a network of its own.
	Port = 6480
)

// Host is an address that no endpoint is likely to have, so that a tool's clients can be
// told to dial it directly: curl reads no port in NO_PROXY. Only Linux answers there.
var Host = [4]byte{127, 64, 80, 1}
