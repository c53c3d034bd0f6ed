package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/wirelatch/wirelatch/internal/scratchpg"
)

// outputOf runs the command to its end. An error has what it complained of.
func outputOf(command *exec.Cmd) (string, error) {
	var complaints strings.Builder
	command.Stderr = &complaints
	output, err := command.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s", filepath.Base(command.Path), err, &complaints)
	}
	return string(output), err
}

// runProgram gives a program dir as its folder and home, and no environment but environ.
func runProgram(ctx context.Context, environ []string, dir, program string, args ...string) error {
	command := exec.CommandContext(ctx, program, args...)
	command.Dir, command.Env = dir, append([]string{"HOME=" + dir, "PATH=" + os.Getenv("PATH")}, environ...)
	_, err := outputOf(command)
	return err
}

func freeAddresses(count int) (addresses []string, _ error) {
	for range count {
		port, err := scratchpg.FreePort()
		if err != nil {
			return nil, err
		}
		addresses = append(addresses, fmt.Sprint("127.0.0.1:", port))
	}
	return addresses, nil
}

// A process is a server that is being measured.
type process struct {
	pid  pid
	stop func() // may be called again
}

// startProcess runs a server, with its log in a file, until the suite ends.
// It returns once the server listens at all the addresses.
func (b *bench) startProcess(command *exec.Cmd, logPath string, addresses ...string) (process, error) {
	log, err := os.Create(logPath)
	if err != nil {
		return process{}, err
	}
	defer log.Close()
	command.Stdout, command.Stderr = log, log
	// Linux shares the processors out by session, and each PostgreSQL backend has
	// its own. So has a service, and a proxy in the client's would starve with it.
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := command.Start(); err != nil {
		return process{}, err
	}
	exited := make(chan struct{})
	go func() {
		_ = command.Wait() // the log says why it ended
		close(exited)
	}()
	p := process{pid: pid(command.Process.Pid), stop: func() {
		_ = command.Process.Signal(os.Interrupt) // fails only if it has ended
		<-exited
	}}
	b.atEnd(p.stop)
	for _, address := range addresses {
		if err := awaitListener(address, exited); err != nil {
			text, _ := os.ReadFile(logPath)
			return p, fmt.Errorf("%s did not start: %w\n%s", filepath.Base(command.Path), err, text)
		}
	}
	return p, nil
}

func awaitListener(address string, exited <-chan struct{}) error {
	for deadline := time.After(patience); ; {
		conn, err := net.Dial("tcp", address)
		if err == nil {
			return conn.Close()
		}
		select {
		case <-exited:
			return errors.New("it ended")
		case <-deadline:
			return err
		case <-time.After(10 * time.Millisecond):
		}
	}
}

type pid int

// The kinds of memory that Linux reports.
const (
	resident     = "VmRSS"
	peakResident = "VmHWM"
	mappedFiles  = "RssFile" // the part of resident that is the program and its libraries
)

// memory is in MiB, or a dash where there is no /proc.
func (p pid) memory(kind string) string {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p))
	_, rest, _ := strings.Cut(string(status), kind+":")
	var kib float64
	if _, err := fmt.Sscan(rest, &kib); err != nil {
		return dash
	}
	return fmt.Sprintf("%.1f", kib/1024)
}
