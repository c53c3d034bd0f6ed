package execgate

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/wirelatch/wirelatch/internal/seccomp"
)

const (
	pageSize = 4096 // no page is smaller

	// The kernel's own limits, on one argument and on all.
	maxArgument  = 2 << 20
	maxArguments = 6 << 20
)

// A kernelError is how the kernel itself would fail the call.
type kernelError unix.Errno

func (e kernelError) Error() string { return unix.Errno(e).Error() }

// A call is what an exec was given.
type call struct {
	dir   int // a descriptor of the caller's, or AT_FDCWD
	name  string
	args  []string
	flags uint64
}

// memory reads a caller's, by the page, since its strings tend to lie together.
type memory struct {
	tid   int
	pages [8]page
	next  int // how many have been read
}

type page struct {
	start   uint64
	content [pageSize]byte
}

var spareMemories sync.Pool

func newMemory(tid int) *memory {
	m, ok := spareMemories.Get().(*memory)
	if !ok {
		m = new(memory)
	}
	m.tid, m.next = tid, 0
	return m
}

func (m *memory) release() { spareMemories.Put(m) }

func abiOf(c *seccomp.Call) abi {
	for _, a := range abis() {
		if a.arch == c.Arch && (a.execve == c.Number || a.execveat == c.Number || a.ptrace == c.Number) {
			return a
		}
	}
	panic("the filter stopped a call that it should not")
}

// readName reads all of the call but its arguments, which most steps of a PATH
// search never need. readArgs adds them.
func (c *caller) readName(m *memory) (_ *call, readArgs func() error, err error) {
	a, result := abiOf(c.Call), &call{dir: unix.AT_FDCWD}
	registers := c.Args
	if c.Arch&(1<<31) == 0 { // a 32-bit kernel interface ignores the upper halves
		for i := range registers {
			registers[i] &= 1<<32 - 1
		}
	}
	name, args := registers[0], registers[1]
	if c.Number == a.execveat {
		result.dir, name, args, result.flags = int(int32(registers[0])), registers[1], registers[2], registers[4] //nolint:gosec // an int to the kernel
	}
	result.name, err = m.text(name, unix.PathMax, unix.ENAMETOOLONG)
	return result, func() (err error) {
		result.args, err = m.texts(args, a.pointerSize)
		return err
	}, err
}

// from returns what lies between the address and the end of its page, until the next call.
func (m *memory) from(address uint64) ([]byte, error) {
	start := address &^ (pageSize - 1)
	for i := range min(m.next, len(m.pages)) {
		if p := &m.pages[i]; p.start == start {
			return p.content[address-start:], nil
		}
	}
	p := &m.pages[m.next%len(m.pages)]
	local, remote := unix.Iovec{Base: &p.content[0], Len: pageSize}, unix.RemoteIovec{Base: uintptr(start), Len: pageSize}
	switch _, err := unix.ProcessVMReadv(m.tid, []unix.Iovec{local}, []unix.RemoteIovec{remote}, 0); {
	case errors.Is(err, unix.EFAULT):
		return nil, kernelError(unix.EFAULT)
	case err != nil:
		return nil, fmt.Errorf("its arguments cannot be read: %w", err)
	}
	p.start, m.next = start, m.next+1
	return p.content[address-start:], nil
}

func (m *memory) text(address uint64, limit int, tooLong unix.Errno) (string, error) {
	var text []byte
	for len(text) < limit {
		chunk, err := m.from(address + uint64(len(text)))
		if err != nil {
			return "", err
		}
		if end := bytes.IndexByte(chunk, 0); end >= 0 && len(text)+end < limit {
			return string(text) + string(chunk[:end]), nil
		}
		text = append(text, chunk...)
	}
	return "", kernelError(tooLong)
}

func (m *memory) pointer(address uint64, size int) (uint64, error) {
	var value [8]byte
	for got := 0; got < size; {
		chunk, err := m.from(address + uint64(got))
		if err != nil {
			return 0, err
		}
		got += copy(value[got:size], chunk)
	}
	return binary.LittleEndian.Uint64(value[:]), nil
}

// texts reads an argv. Like the kernel, it gives an empty one an empty name.
func (m *memory) texts(address uint64, pointerSize int) (texts []string, _ error) {
	for total := 0; address != 0; address += uint64(pointerSize) { //nolint:gosec // 4 or 8
		pointer, err := m.pointer(address, pointerSize)
		if err != nil {
			return nil, err
		}
		if pointer == 0 {
			break
		}
		text, err := m.text(pointer, maxArgument, unix.E2BIG)
		if err != nil {
			return nil, err
		}
		if total += len(text) + 1 + 8; total > maxArguments {
			return nil, kernelError(unix.E2BIG)
		}
		texts = append(texts, text)
	}
	if texts == nil {
		texts = []string{""}
	}
	return texts, nil
}
