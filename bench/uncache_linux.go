package main

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// uncache has a program read from disk, as after a boot. The linker leaves it in
// the page cache in pieces of 2 MiB, each of which counts as resident once touched.
func uncache(program string) error {
	if program == "" {
		return nil
	}
	file, err := os.Open(program)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED), file.Close())
}
