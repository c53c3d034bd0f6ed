package fit

import (
	"bytes"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// unmapProgram lets go of the program's code and constants. Starting touches most
// of them once, and serving needs few. They stay in the page cache until memory is
// short, and each comes back when it is next used.
func unmapProgram() {
	regions, _ := os.ReadFile("/proc/self/smaps") // without it they just stay
	var (
		start, end, inode uintptr
		access, ignored   string
	)
	for line := range bytes.Lines(regions) {
		key, value, _ := bytes.Cut(line, []byte(" "))
		switch {
		case !bytes.HasSuffix(key, []byte(":")):
			if _, err := fmt.Sscanf(string(line), "%x-%x %s %s %s %d", &start, &end, &access, &ignored, &ignored, &inode); err != nil {
				inode = 0
			}
		// The loader writes to some regions before it makes them read-only. Those must stay.
		case string(key) == "Anonymous:" && string(bytes.TrimSpace(value)) == "0 kB" && inode != 0 && (access == "r-xp" || access == "r--p"):
			_, _, _ = unix.Syscall(unix.SYS_MADVISE, start, end-start, unix.MADV_DONTNEED)
		}
	}
}
