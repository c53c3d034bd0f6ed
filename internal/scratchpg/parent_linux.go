package scratchpg

import "syscall"

// endWithParent stops the server even if this process is killed.
func endWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGQUIT }
