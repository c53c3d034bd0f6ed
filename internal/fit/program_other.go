//go:build !linux

package fit

func unmapProgram() {}
