package tool

import (
	"fmt"
	"net"
	"path/filepath"
	"strings"

	"github.com/wirelatch/wirelatch/internal/forbidden"
)

// seatbeltBase lets a program start, and nothing more. It names no service that
// could reach the keychain, the network or another application.
const seatbeltBase = `(version 1)
(deny default)
(allow process-fork process-exec)
(allow signal process-info* (target same-sandbox))
(allow sysctl-read (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.cpu.") (sysctl-name-prefix "kern.os")
  (sysctl-name "kern.version" "kern.hostname" "kern.argmax" "kern.maxfilesperproc" "kern.usrstack64"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow file-read-metadata)
(allow file-read* (literal "/") (subpath "/usr") (subpath "/bin") (subpath "/sbin") (subpath "/System/Library")
  (subpath "/System/Volumes/Preboot/Cryptexes") (subpath "/Library/Developer") (subpath "/opt/homebrew/Cellar")
  (subpath "/private/var/db/timezone") (subpath "/private/var/db/dyld") (literal "/private/etc/ssl/openssl.cnf")
  (literal "/dev/random") (literal "/dev/urandom") (literal "/dev/zero"))
(deny file-read-data (subpath "/usr/local/etc") (subpath "/usr/local/var"))
(allow file-read* file-write-data (literal "/dev/null") (regex #"^/dev/fd/[0-2]$"))
`

// seatbeltProfile is the sandbox of macOS, in which the last rule that matches wins.
// Paths are passed as parameters, so that no name can be read as part of a rule.
func (l *launch) seatbeltProfile(scratch, proxy string) (args []string) {
	profile := seatbeltBase
	rule := func(format, path string) {
		name := fmt.Sprint("P", len(args)/2)
		args = append(args, "-D", name+"="+path)
		profile += strings.ReplaceAll(format, "PATH", `(param "`+name+`")`) + "\n"
	}
	const (
		read  = "(allow file-read* (subpath PATH))"
		write = "(allow file-read* file-write* (subpath PATH))"
		hide  = "(deny file-read-data file-read-xattr file-write* (subpath PATH))"
	)
	for _, path := range l.Mounts {
		rule(read, forbidden.Real(path))
	}
	for _, path := range l.private() {
		rule(hide, path)
	}
	for _, path := range append(l.Files(), l.spec.Argv[0], scratch) {
		rule(read, forbidden.Real(path))
	}
	rule(write, filepath.Join(scratch, "home"))
	for _, v := range l.views {
		for _, m := range v.mounts {
			switch path := filepath.Join(v.root.Path, m.path); m.access {
			case writable:
				rule(write+" (deny file-write-unlink (literal PATH))", path)
			case readOnly:
				rule(read+" (deny file-write* (subpath PATH))", path)
			default:
				rule(hide, path)
			}
		}
	}
	// With no PID namespace a process may outlive the run, so the worst names are refused outright.
	profile += `(deny file-write-create (regex #"/(\.[gG][iI][tT]|[hH][eE][aA][dD]|\.gitmodules|\.env)$"))` + "\n"
	if _, port, err := net.SplitHostPort(proxy); err == nil {
		profile += `(allow network-outbound (remote tcp "localhost:` + port + `"))` + "\n"
	}
	return append(args, "-p", profile)
}
