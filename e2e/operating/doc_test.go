// Package operating_test checks what the real program logs, and what it connects to.
package operating_test
