package process

import (
	"bytes"
	"os"
	"strconv"
	"syscall"
)

// killMarked finds, by a variable that they inherited, the descendants that have
// left the process group.
func killMarked(mark string) {
	entries, _ := os.ReadDir("/proc") // without /proc the group is all that can be found
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		if env, err := os.ReadFile("/proc/" + entry.Name() + "/environ"); err == nil && bytes.Contains(env, []byte(mark)) {
			_ = syscall.Kill(pid, syscall.SIGKILL) // it may have ended
		}
	}
}
