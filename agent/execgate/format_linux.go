package execgate

import (
	"bytes"
	"encoding/hex"
	"os"
	"path"
	"strconv"
	"strings"
)

const (
	formatsDir = "/proc/sys/fs/binfmt_misc"

	// headSize is how much of a file the kernel looks at to tell its format.
	headSize = 256
)

// A format is a kind of file that the kernel hands to an interpreter.
type format struct {
	interpreter string
	keepsName   bool // the interpreter also gets the program's first argument

	extension   string
	offset      int
	magic, mask []byte
}

// readFormats lists those of binfmt_misc. One that it misses costs no safety:
// what the kernel loads then differs from what was allowed, and is killed.
func readFormats(dir string) (formats []format) {
	if status, _ := os.ReadFile(dir + "/status"); string(status) != "enabled\n" {
		return nil
	}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		text, _ := os.ReadFile(dir + "/" + entry.Name())
		var f format
		for line := range strings.Lines(string(text)) {
			switch name, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " "); name {
			case "interpreter":
				f.interpreter = value
			case "flags:":
				f.keepsName = strings.Contains(value, "P")
			case "extension":
				f.extension = value
			case "offset":
				f.offset, _ = strconv.Atoi(value)
			case "magic":
				f.magic, _ = hex.DecodeString(value)
			case "mask":
				f.mask, _ = hex.DecodeString(value)
			}
		}
		if f.interpreter != "" && bytes.HasPrefix(text, []byte("enabled\n")) {
			formats = append(formats, f)
		}
	}
	return formats
}

func (f *format) matches(name string, head *[headSize]byte) bool {
	if f.extension != "" {
		return path.Ext(name) == f.extension
	}
	for i, want := range f.magic {
		mask := byte(0xff)
		if i < len(f.mask) {
			mask = f.mask[i]
		}
		if f.offset+i >= headSize || (head[f.offset+i]^want)&mask != 0 {
			return false
		}
	}
	return len(f.magic) > 0
}

// interpreted returns the arguments, from the interpreter on, that the kernel gives
// in place of args when it is to run the named file. It is nil if there is no interpreter.
func interpreted(formats []format, name string, head *[headSize]byte, args []string) []string {
	for _, f := range formats {
		if f.matches(name, head) {
			if !f.keepsName {
				args = args[1:]
			}
			return append([]string{f.interpreter, name}, args...)
		}
	}
	if line := shebang(head); line != nil {
		return append(append(line, name), args[1:]...)
	}
	return nil
}

// shebang reads a #! line as the kernel does: an interpreter, and at most one argument.
func shebang(head *[headSize]byte) []string {
	const blanks = " \t"
	line, ok := strings.CutPrefix(string(head[:]), "#!")
	if !ok {
		return nil
	}
	if end := strings.IndexAny(line, "\n\x00"); end >= 0 && line[end] == '\n' {
		line = line[:end]
	} else if strings.ContainsAny(strings.TrimLeft(line, blanks), blanks+"\x00") {
		line = line[:len(line)-1]
	} else {
		return nil // the interpreter's name is cut short
	}
	line = strings.Trim(line, blanks)
	end := strings.IndexAny(line, blanks+"\x00")
	switch {
	case line == "" || end == 0:
		return nil
	case end < 0:
		return []string{line}
	case line[end] == 0:
		return []string{line[:end]}
	}
	argument, _, _ := strings.Cut(strings.TrimLeft(line[end:], blanks), "\x00")
	return []string{line[:end], argument}
}

// loaded returns the arguments, from the program on, if the file is the dynamic
// loader and has been told to run a program.
func loaded(file string, args []string) []string {
	name := path.Base(file)
	if name != "ld.so" && (!strings.HasPrefix(name, "ld-") && !strings.HasPrefix(name, "ld64.") || !strings.Contains(name, ".so")) &&
		!strings.HasPrefix(path.Base(args[0]), "ld-musl-") {
		return nil
	}
	for i := 1; i < len(args); i++ {
		switch args[i] {
		case "--library-path", "--inhibit-rpath", "--audit", "--preload", "--argv0", "--glibc-hwcaps-prepend", "--glibc-hwcaps-mask":
			i++
		case "--":
			if i+1 < len(args) {
				return args[i+1:]
			}
		default:
			if !strings.HasPrefix(args[i], "--") {
				return args[i:]
			}
		}
	}
	return nil
}
