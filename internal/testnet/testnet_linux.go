package testnet

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// isolated keeps the user's own ID, since PostgreSQL will not run as root and
// root must be able to become nobody.
func isolated() *syscall.SysProcAttr {
	if os.Geteuid() == 0 {
		return &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNET, Unshareflags: unix.CLONE_NEWNS, Pdeathsig: unix.SIGKILL}
	}
	attributes := asUser(os.Geteuid(), os.Getegid())
	attributes.AmbientCaps, attributes.Pdeathsig = []uintptr{unix.CAP_NET_ADMIN, unix.CAP_SYS_ADMIN}, unix.SIGKILL
	return attributes
}

func machineAttributes() *syscall.SysProcAttr {
	attributes := asUser(0, 0)
	attributes.Cloneflags |= unix.CLONE_NEWPID
	return attributes
}

func asUser(uid, gid int) *syscall.SysProcAttr {
	return &syscall.SysProcAttr{
		Cloneflags: unix.CLONE_NEWUSER | unix.CLONE_NEWNET, Unshareflags: unix.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: uid, HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: gid, HostID: os.Getegid(), Size: 1}},
	}
}

func bindMount(file, over string) error {
	return unix.Mount(file, over, "", unix.MS_BIND, "")
}
