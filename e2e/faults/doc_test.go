// Package faults_test breaks what the real program depends on, in namespaces of
// its own, and holds it to docs/faults.md. It needs Linux.
package faults_test
