package execgate

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestRegisteredFormatsAreHandedToTheirInterpreters(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"status": "enabled\n",
		"qemu":   "enabled\ninterpreter /usr/bin/qemu\nflags: POF\noffset 1\nmagic 454c46b0\nmask fffffff0\n",
		"jar":    "enabled\ninterpreter /usr/bin/jexec\nflags: \nextension .jar\n",
		"off":    "disabled\ninterpreter /usr/bin/wine\nflags: \noffset 0\nmagic 4d5a\n",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, tt := range []struct{ name, content, want string }{
		{"./arm", "\x7fELF\xb7", "/usr/bin/qemu ./arm own x"},
		{"./native", "\x7fELF\x3e", ""},
		{"./a.jar", "#!/bin/sh\n", "/usr/bin/jexec ./a.jar x"},
		{"./a.exe", "MZ", ""},
		{"./long", "#!/" + strings.Repeat("a", headSize), ""},
	} {
		var head [headSize]byte
		copy(head[:], tt.content)
		if got := strings.Join(interpreted(readFormats(dir), tt.name, &head, []string{"own", "x"}), " "); got != tt.want {
			t.Errorf("%s is run as %q, want %q", tt.name, got, tt.want)
		}
	}
}
