package execgate

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/wirelatch/wirelatch/internal/agentapi"
)

// maxInterpreters is how many times the kernel hands a file on.
const maxInterpreters = 5

// A plan is what the kernel will do with a call, if nothing changes meanwhile.
type plan struct {
	command agentapi.Command
	payload string

	// What the new process must turn out to be.
	image, dir inode
	args       []string

	// opened are the files that the new process opens by name: a script, or the loader's program.
	opened []namedFile
}

type namedFile struct {
	name string
	inode
}

// sameOnAnyPath is the command, without the folder that it was found through.
func (p *plan) sameOnAnyPath() string {
	first := p.command.Programs[0]
	return p.command.Dir + "\x00" + first.Path + "\x00" + strings.Join(first.Args[1:], "\x00")
}

func (w *worker) plan(c *caller) (*plan, error) {
	m := newMemory(c.tid)
	defer m.release()
	call, readArgs, err := c.readName(m)
	if err != nil {
		return nil, err
	}
	if call.name == "" && call.flags&unix.AT_EMPTY_PATH == 0 {
		return nil, kernelError(unix.ENOENT)
	}
	f, err := c.findProgram(call.dir, call.name)
	if err != nil {
		return nil, err
	}
	p := &plan{command: agentapi.Command{Setting: agentapi.Setting{Home: w.Home, Project: w.Project, Traced: c.traced}}}
	dir, err := openPath(c.proc, "cwd", 0) // once, so that the folder that is named is the one that is verified
	if err == nil {
		p.dir = inodeOf(&dir.stat)
		p.command.Dir, err = w.nameOf(&dir)
		dir.close()
	}
	if err != nil {
		f.close()
		return nil, fmt.Errorf("its working folder cannot be read: %w", err)
	}
	if err := readArgs(); err != nil {
		f.close()
		return nil, err
	}
	if err := p.follow(c, f, call.kernelName(), call.args); err != nil {
		return nil, err
	}
	p.command.Parents = w.parents(c)
	p.payload, err = p.command.Encode()
	return p, err
}

// kernelName is how an interpreter is told to find the file.
func (c *call) kernelName() string {
	switch {
	case c.dir == unix.AT_FDCWD || strings.HasPrefix(c.name, "/"):
		return c.name
	case c.name == "":
		return "/dev/fd/" + strconv.Itoa(c.dir)
	}
	return "/dev/fd/" + strconv.Itoa(c.dir) + "/" + c.name
}

// findProgram fails as the kernel would for a file that cannot be run.
func (c *caller) findProgram(dir int, name string) (file, error) {
	f, err := c.find(dir, name)
	if err == nil && (!f.is(unix.S_IFREG) || errors.Is(unix.Faccessat2(f.fd, "", unix.X_OK, unix.AT_EMPTY_PATH|unix.AT_EACCESS), unix.EACCES)) {
		f.close()
		err = kernelError(unix.EACCES)
	}
	return f, err
}

// follow adds the file, which it closes, and each that it is handed to.
func (p *plan) follow(c *caller, f file, name string, args []string) error {
	for range maxInterpreters + 1 {
		next, cannotRun := c.worker.interpreterOf(&f, name, args)
		if err := cmp.Or(p.add(c, &f, name, args), cannotRun); err != nil {
			return err
		}
		if next == nil {
			p.image, p.args = inodeOf(&f.stat), args
			return p.followLoader(c, args)
		}
		p.opened = append(p.opened, namedFile{name, inodeOf(&f.stat)})
		name, args = next[0], next
		var err error
		if f, err = c.findProgram(unix.AT_FDCWD, name); err != nil {
			return err
		}
	}
	f.close()
	return kernelError(unix.ELOOP)
}

func (p *plan) followLoader(c *caller, args []string) error {
	args = loaded(p.command.Programs[len(p.command.Programs)-1].Path, args)
	if args == nil {
		return nil
	}
	if !strings.Contains(args[0], "/") {
		return errors.New("the dynamic loader would search for its program; give that program's path")
	}
	f, err := c.find(unix.AT_FDCWD, args[0])
	if err != nil {
		return err
	}
	p.opened = append(p.opened, namedFile{args[0], inodeOf(&f.stat)})
	return p.add(c, &f, args[0], args)
}

// add puts a program in the command, and closes its file.
func (p *plan) add(c *caller, f *file, name string, args []string) error {
	defer f.close()
	resolved, err := c.worker.realPath(f)
	if err != nil {
		return fmt.Errorf("the program's path cannot be read: %w", err)
	}
	p.command.Programs = append(p.command.Programs, agentapi.Program{Path: path.Clean(resolved), Called: absolute(p.command.Dir, name), Args: args})
	return nil
}
