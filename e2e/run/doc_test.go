// Package run_test runs the real program's `run` as an ordinary user, against
// files, sockets and servers that each test makes for itself.
package run_test
