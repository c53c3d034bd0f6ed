package sandbox

import (
	"io"
	"io/fs"
	"os"
	"sync"

	"golang.org/x/term"
)

// streams are what the command gets as its standard input, output and error.
type streams struct {
	terminal *terminal // nil if none of the three is one
	fds      []int     // for those that are not, in order
	pipes    []*os.File
	copying  sync.WaitGroup
}

// open passes on only what leads no further. Through /proc, a file given to read
// could be opened to write, a folder leads to the host's files, and a socket
// belongs to the host's network. A pipe stands in for those.
func (s *streams) open() error {
	var previous fs.FileInfo
	for fd, file := range []*os.File{os.Stdin, os.Stdout, os.Stderr} {
		info, err := file.Stat()
		switch {
		case err != nil:
			return err
		case term.IsTerminal(fd):
			err = s.addTerminal(fd, file)
		case info.Mode()&(fs.ModeNamedPipe|fs.ModeCharDevice) != 0, fd > 0 && info.Mode().IsRegular():
			s.fds = append(s.fds, fd)
		case fd == 2 && os.SameFile(info, previous): // one pipe keeps the two in order
			s.fds = append(s.fds, s.fds[len(s.fds)-1])
		default:
			err = s.addPipe(file)
		}
		if previous = info; err != nil {
			return err
		}
	}
	return nil
}

func (s *streams) addTerminal(fd int, file *os.File) (err error) {
	if s.terminal == nil {
		if s.terminal, err = newTerminal(fd, file); err != nil {
			return err
		}
	}
	s.terminal.Streams[fd] = true
	return nil
}

func (s *streams) addPipe(file *os.File) error {
	read, write, err := os.Pipe()
	if err != nil {
		return err
	}
	given := write
	if file == os.Stdin {
		given = read
		go func() {
			defer write.Close()
			_, _ = io.Copy(write, file) // the command sees the end either way
		}()
	} else {
		s.copying.Go(func() {
			defer read.Close()
			_, _ = io.Copy(file, read) // the command sees a broken pipe
		})
	}
	s.fds, s.pipes = append(s.fds, int(given.Fd())), append(s.pipes, given)
	return nil
}

// sent closes the ends that the command now has.
func (s *streams) sent() { closeAll(s.pipes) }

// finish writes the last output, once the command is gone.
func (s *streams) finish() {
	s.sent()
	s.copying.Wait()
	s.terminal.close()
}
