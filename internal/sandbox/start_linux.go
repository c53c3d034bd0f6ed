package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// channelFD is where PID 1 finds its end of the channel.
const channelFD = 3

// A Sandbox is a set of namespaces that waits for its command.
type Sandbox struct {
	init    *exec.Cmd
	channel channel
	arrived <-chan message
}

// Start makes the namespaces. PID 1 loads while the caller works out its [Spec].
func Start() (*Sandbox, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	inner := os.NewFile(uintptr(pair[1]), "channel")
	defer inner.Close()
	s := &Sandbox{}
	if s.channel, err = openChannel(pair[0]); err != nil {
		return nil, err
	}
	uid, gid := os.Geteuid(), os.Getegid()
	s.init = &exec.Cmd{
		Path: "/proc/self/exe", Args: []string{"wirelatch", InitCommand},
		Env:    []string{"GOMAXPROCS=2"}, // and none of the user's secrets
		Stderr: os.Stderr, ExtraFiles: []*os.File{inner},
		SysProcAttr: &syscall.SysProcAttr{
			Setsid:      true,
			Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNET | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWIPC,
			UidMappings: []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}},
			AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_NET_BIND_SERVICE, unix.CAP_SETPCAP, unix.CAP_SYS_RESOURCE},
		},
	}
	if err := s.init.Start(); err != nil {
		s.channel.Close()
		return nil, withRemedy(fmt.Errorf("making namespaces: %w", errors.Unwrap(err)))
	}
	s.arrived = s.channel.messages()
	return s, nil
}

// Close kills every process in the sandbox, and returns once they are gone.
func (s *Sandbox) Close() {
	if s.init.ProcessState != nil {
		return
	}
	s.kill()
	_ = s.init.Wait() // its last message said how
	s.channel.Close()
	for m := range s.arrived {
		closeAll(m.files)
	}
}

// kill gives PID 1, which kills the rest at once, a moment to tidy up.
func (s *Sandbox) kill() {
	const grace = 2 * time.Second
	_ = s.channel.CloseWrite() // either fails only if it has ended
	time.AfterFunc(grace, func() { _ = s.init.Process.Kill() })
}

func closeAll(files []*os.File) {
	for _, file := range files {
		file.Close()
	}
}

// withRemedy adds the likeliest reason why the kernel refused a step.
func withRemedy(err error) error {
	setting := func(name string) string {
		value, _ := os.ReadFile("/proc/sys/" + name) // most kernels lack some
		return strings.TrimSpace(string(value))
	}
	remedy := "in a container, allow it user namespaces and an unmasked /proc"
	switch {
	case errors.Is(err, unix.ENOSYS):
		remedy = "it takes Linux 5.12 or later"
	case errors.Is(err, unix.ENOSPC) && os.Getpid() != 1 && setting("user/max_user_namespaces") == "0": // PID 1 sets it so
		remedy = "user namespaces are off, as they are inside another sandbox; see the sysctl user.max_user_namespaces"
	case !errors.Is(err, os.ErrPermission):
		return err
	case setting("kernel/unprivileged_userns_clone") == "0":
		remedy = "set the sysctl kernel.unprivileged_userns_clone to 1"
	case setting("kernel/apparmor_restrict_unprivileged_userns") == "1":
		remedy = "AppArmor restricts user namespaces; give wirelatch the profile in docs/run.md"
	case !errors.Is(err, unix.EPERM):
		return err
	}
	return fmt.Errorf("%w; %s", err, remedy)
}

// Probe finds out by making a sandbox with no command in it.
func Probe(ctx context.Context) Support {
	support := Support{OwnSockets: landlockVersion() >= landlockSockets}
	if device, err := os.OpenFile(tunPath, os.O_RDWR, 0); err != nil {
		support.Capture = err
	} else {
		device.Close()
	}
	s, err := Start()
	if err == nil {
		_, err = s.Run(ctx, Spec{Dir: "/"})
	}
	support.Confine = err
	return support
}
