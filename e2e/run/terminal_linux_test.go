package run_test

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/wirelatch/wirelatch/internal/gatewaytest"
)

// A screen is the user's end of a terminal.
type screen struct {
	t      *testing.T
	master *os.File
	unread string
}

// shell starts the user's own, with job control.
func (m *machine) shell() *screen {
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	check(m.t, err)
	s := &screen{t: m.t, master: master}
	var terminal *os.File
	s.control(func(fd int) error {
		if err := unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0); err != nil {
			return err
		}
		number, err := unix.IoctlGetUint32(fd, unix.TIOCGPTN)
		if err == nil {
			terminal, err = os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|syscall.O_NOCTTY, 0)
		}
		return err
	})
	defer terminal.Close()
	s.resize(30, 100)
	cmd := m.command("/bin/bash", "--norc", "--noediting", "-i")
	cmd.Env = append(cmd.Env, "PS1=prompt> ", "W="+m.program)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = terminal, terminal, terminal
	cmd.SysProcAttr.Setsid, cmd.SysProcAttr.Setctty = true, true
	check(m.t, cmd.Start())
	m.t.Cleanup(func() {
		master.Close()
		_ = cmd.Wait() // it ends with the hang-up
	})
	s.await("prompt> ")
	return s
}

func (s *screen) control(do func(fd int) error) {
	raw, err := s.master.SyscallConn()
	check(s.t, err)
	check(s.t, raw.Control(func(fd uintptr) { err = do(int(fd)) }))
	check(s.t, err)
}

func (s *screen) resize(rows, columns uint16) {
	s.control(func(fd int) error {
		return unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: rows, Col: columns})
	})
}

func (s *screen) settings() (settings *unix.Termios) {
	s.control(func(fd int) (err error) {
		settings, err = unix.IoctlGetTermios(fd, unix.TCGETS)
		return err
	})
	return settings
}

func (s *screen) press(keys string, then ...string) {
	s.t.Helper()
	_, err := s.master.WriteString(keys)
	check(s.t, err)
	s.await(then...)
}

func (s *screen) await(texts ...string) {
	s.t.Helper()
	check(s.t, s.master.SetReadDeadline(time.Now().Add(gatewaytest.Patience)))
	buffer := make([]byte, 4096)
	for _, text := range texts {
		for !strings.Contains(s.unread, text) {
			n, err := s.master.Read(buffer)
			if s.unread += string(buffer[:n]); err != nil {
				s.t.Fatalf("waiting for %q: %v; the screen has:\n%s", text, err, s.unread)
			}
		}
		_, s.unread, _ = strings.Cut(s.unread, text)
	}
}

func TestTerminal(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.installProbe()
	m.write("program", `
		trap 'echo interrupted' INT
		trap 'echo "resized $(stty size)"' WINCH
		trap 'echo continued' CONT
		probe type
		echo "started $(stty size)"
		until [ "$line" = quit ]; do read line && echo "read $line."; done
		exit 42`)
	s := m.shell()
	before := *s.settings()
	s.press("$W run coder -- sh program\n", "operation not permitted", "started 30 100\r\n")
	s.press("hello\r", "read hello.\r\n")
	s.resize(50, 132)
	s.await("resized 50 132")
	s.press("\x03", "interrupted")
	s.press("\x1a", "Stopped", "prompt> ")
	s.press("fg\n", "continued")
	s.press("quit\r", "read quit.", "prompt> ")
	s.press("echo code $?\n", "code 42", "prompt> ")
	if after := *s.settings(); after != before {
		t.Errorf("the terminal was left as %+v, not %+v", after, before)
	}

	s.press("$W run coder -- sh -c 'echo asleep $((1+1)); exec sleep 100'\n", "asleep 2")
	s.press("\x03", "prompt> ")
	s.press("echo code $?\n", "code 130", "prompt> ")

	// In the background it gets none of the keys, until it is brought back.
	s.press("$W run coder -- sh -c 'echo waiting $((1+1)); read line; echo \"read $line.\"' &\n", "waiting 2")
	s.press("echo shell $((1+1))\n", "shell 2", "prompt> ")
	s.press("fg\n", "read line")
	s.press("late\r", "read late.", "prompt> ")

	s.press("echo piped | $W run coder -- sh -c 'test -t 2 && ! test -t 0 && cat' | tr a-z A-Z\n", "PIPED\r\n")
}
