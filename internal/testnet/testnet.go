// Package testnet gives tests and benchmarks a network of their own, on Linux:
// a namespace for the process and its servers, and machines joined to it by
// veth pairs. Nothing in it has a route to anywhere else. It needs no root where
// ordinary users may make user namespaces.
package testnet

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
)

// The addresses of the process's own namespace, from ranges for documentation.
const (
	Host4 = "203.0.113.1"
	Host6 = "2001:db8::1"
)

const (
	insideVariable = "WIRELATCH_TESTNET"
	searchPath     = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
)

var errOutside = errors.New("testnet changes only a namespace that Rerun has made")

// Inside reports whether this process was started by [Rerun].
func Inside() bool { return os.Getenv(insideVariable) != "" }

// Rerun runs this program again in namespaces of its own.
func Rerun(ctx context.Context, args ...string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	command := exec.CommandContext(ctx, self, args...)
	command.Env = append(os.Environ(), insideVariable+"=1")
	command.Stdout, command.Stderr, command.SysProcAttr = os.Stdout, os.Stderr, isolated()
	return command.Run()
}

// Prepare sets up the namespace that [Rerun] made. The names lead to its loopback,
// and the public ones to [Host4].
func Prepare(dir string, names, public []string) error {
	if !Inside() {
		return errOutside
	}
	hosts := filepath.Join(dir, "hosts")
	text := fmt.Sprintf("127.0.0.1 localhost %s\n%s %s\n", strings.Join(names, " "), Host4, strings.Join(public, " "))
	if err := os.WriteFile(hosts, []byte(text), 0o644); err != nil { //nolint:gosec // servers run as other users
		return err
	}
	if err := bindMount(hosts, "/etc/hosts"); err != nil {
		return err
	}
	return shell(`ip link set lo up; ip address add "$1" dev lo; ip address add "$2" dev lo nodad`, Host4, Host6)
}

func shell(script string, args ...string) error {
	if !Inside() {
		return errOutside
	}
	command := exec.Command("sh", append([]string{"-ec", script, "sh"}, args...)...)
	command.Env = []string{"PATH=" + searchPath}
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", script, err, output)
	}
	return nil
}

// A Machine has its own network, processes, /run and /var/tmp, and is root of those.
type Machine struct {
	// Dir is its home, where its commands start.
	Dir string

	init  *exec.Cmd
	leash io.Closer
}

var machines atomic.Int32

// The machine's resolvconf, for wg-quick, fills the file that is its /etc/resolv.conf.
const boot = `
mkdir bin; : > resolv.conf; echo '127.0.0.1 localhost' > hosts
printf '#!/bin/sh\n[ "$1" != -a ] || cat > "%s/resolv.conf"\n' "$PWD" > bin/resolvconf; chmod +x bin/resolvconf
mount --bind hosts /etc/hosts; mount -t proc proc /proc
resolver=$(readlink -m /etc/resolv.conf); mount -t tmpfs tmpfs /run
[ -e "$resolver" ] || install -D /dev/null "$resolver"
mount --bind resolv.conf "$resolver"
case :$PWD:$PATH in *:/var/tmp/*) ;; *) mount -t tmpfs tmpfs /var/tmp; esac
echo ready; exec cat`

// NewMachine links a machine to this namespace with that MTU. Dir must be empty.
func NewMachine(dir string, mtu int) (_ *Machine, err error) {
	m := &Machine{Dir: dir, init: exec.Command("sh", "-ec", boot)}
	m.init.Dir, m.init.Env, m.init.Stderr, m.init.SysProcAttr = dir, []string{"PATH=" + searchPath}, os.Stderr, machineAttributes()
	leash, leashErr := m.init.StdinPipe()
	output, outputErr := m.init.StdoutPipe()
	if err := errors.Join(leashErr, outputErr, m.init.Start()); err != nil {
		return nil, fmt.Errorf("making a machine's namespaces: %w", err)
	}
	m.leash = leash
	number := strconv.Itoa(int(machines.Add(1)))
	if _, err = bufio.NewReader(output).ReadString('\n'); err == nil {
		err = shell(`ip link add "machine$1" mtu "$2" type veth peer name eth0 mtu "$2" netns "$3"
			ip address add "192.0.2.$(($1*4+1))/30" dev "machine$1"; ip address add "2001:db8:$1::1/64" dev "machine$1" nodad
			ip link set "machine$1" up`, number, strconv.Itoa(mtu), m.pid())
	}
	if err == nil {
		_, err = m.Run(context.Background(), `ip link set lo up; ip link set eth0 up
			ip address add "192.0.2.$(($1*4+2))/30" dev eth0; ip address add "2001:db8:$1::2/64" dev eth0 nodad
			ip route add default via "192.0.2.$(($1*4+1))"; ip route add default via "2001:db8:$1::1"`, number)
	}
	if err != nil {
		m.Close()
		return nil, err
	}
	return m, nil
}

func (m *Machine) pid() string { return strconv.Itoa(m.init.Process.Pid) }

// Command prepares a bash script, whose only variables are HOME and PATH.
func (m *Machine) Command(ctx context.Context, script string, args ...string) *exec.Cmd {
	enter := []string{"--target", m.pid(), "--user", "--preserve-credentials", "--net", "--mount", "--pid", "--wd", "bash", "--norc", "-ec", script, "bash"}
	command := exec.CommandContext(ctx, "nsenter", append(enter, args...)...)
	command.Env = []string{"HOME=" + m.Dir, "PATH=" + filepath.Join(m.Dir, "bin") + ":" + searchPath}
	return command
}

// Run returns all that the script has written. It may leave a daemon running.
func (m *Machine) Run(ctx context.Context, script string, args ...string) (string, error) {
	file, err := os.CreateTemp(m.Dir, "output")
	if err != nil {
		return "", err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	command := m.Command(ctx, script, args...)
	command.Stdout, command.Stderr = file, file
	failure := command.Run()
	output, err := os.ReadFile(file.Name())
	if failure != nil {
		err = fmt.Errorf("%s: %w\n%s", script, failure, output)
	}
	return string(output), err
}

// Close ends every process of the machine.
func (m *Machine) Close() {
	m.leash.Close()
	_ = m.init.Wait() // it has nothing to say
}
