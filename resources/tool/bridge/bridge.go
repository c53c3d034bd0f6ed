// Package bridge is the first thing to run in a tool's sandbox. It hands the backend
// what can only be made in there, and becomes the tool.
//
// A program that imports it does so when started as [Path]. It is in C so as to act before
// Go's runtime and packages start, which would take longer than making the sandbox.
package bridge

// The C has these too.
const (
	// Path is where a sandbox has this program. Its arguments are what is wanted, and then the tool's.
	Path = "/run/wirelatch/bridge"

	// FD is a socket to the backend.
	FD = 4

	// Network asks for a listener at Host and Port. Names asks for the listener of a seccomp
	// filter, which is read from FD, and for the sandbox's top folder.
	Network, Names = "n", "w"

	// Host is an address that no endpoint is likely to have, so that a tool's clients can be
	// told to dial it directly: curl reads no port in NO_PROXY. Only Linux answers there.
	// Port is free, since the sandbox has a network of its own.
	Host, Port = "127.64.80.1", "6480"
)
