package kubetest

import "syscall"

// endingWithParent stops a server even if the test is killed.
func endingWithParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
