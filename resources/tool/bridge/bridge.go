// Package bridge is the first thing to run in a tool's sandbox. It hands the backend
// what can only be made in there, waits for an [Order], and becomes the tool.
//
// A program that imports it does so when started as [Path], and does it before nearly all
// other packages are initialised, which would take longer than making the sandbox. Go
// initialises a package after those that it imports, so this one must import next to nothing.
package bridge

const (
	// Path is where a sandbox has this program. Its one argument is what is wanted.
	Path = "/run/wirelatch/bridge"

	// FD is a socket to the backend, and InputFD a pipe from it.
	FD, InputFD = 4, 5

	// Network asks for a listener at Port. Names asks for the listener of a seccomp
	// filter, which is read from FD. They follow the sandbox's top folder.
	Network, Names = 'n', 'w'

	// Port is free, since the sandbox has a network of its own.
	Port = 6480
)

// Host is an address that no endpoint is likely to have, so that a tool's clients can be
// told to dial it directly: curl reads no port in NO_PROXY. Only Linux answers there.
var Host = [4]byte{127, 64, 80, 1}

// An Order says what the bridge is to become. None of its texts may hold a NUL.
type Order struct {
	Argv, Env []string

	// HasInput makes InputFD the standard input.
	HasInput bool
}

// Each word of an encoded order starts with one of these, and ends in a NUL.
const argument, variable, input, complete = 'a', 'v', 'i', '.'

// Encode gives what to send on FD, before closing that.
func (o Order) Encode() (data []byte) {
	add := func(kind byte, words ...string) {
		for _, word := range words {
			data = append(append(append(data, kind), word...), 0)
		}
	}
	add(argument, o.Argv...)
	add(variable, o.Env...)
	if o.HasInput {
		add(input, "")
	}
	add(complete, "")
	return data
}
