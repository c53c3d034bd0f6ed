// Package seccomp answers the system calls that a Linux filter has stopped and
// reported to user space.
package seccomp
