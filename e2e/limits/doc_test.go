// Package limits_test takes the real program to the limits in docs/limits.md, and
// past them. It reads the program's memory from /proc, so it runs on Linux.
package limits_test
