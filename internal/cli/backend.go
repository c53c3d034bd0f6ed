package cli

import (
	"fmt"
	"maps"
	"net"
	"slices"

	"github.com/wirelatch/wirelatch/internal/access"
	"github.com/wirelatch/wirelatch/internal/config"
)

// A BackendCode is a backend's code, and what the gateway expects of that backend.
type BackendCode struct {
	Name    string   `json:"name"`
	Code    string   `json:"code"`
	Address string   `json:"address"`
	Roots   []string `json:"roots"` // the files endpoints that name it
}

// NewBackendCode completes a code with what the configuration says.
func NewBackendCode(cfg *config.Config, name, code, address string) BackendCode {
	invitation := BackendCode{Name: name, Code: code, Address: address, Roots: []string{}}
	for _, key := range slices.Sorted(maps.Keys(cfg.Endpoints)) {
		if endpoint := cfg.Endpoints[key]; endpoint.Files != nil && endpoint.Backend == name {
			invitation.Roots = append(invitation.Roots, key)
		}
	}
	return invitation
}

// Words says what to type next.
func (i BackendCode) Words() string {
	text := "Within an hour, on the machine that has the files:\n  wirelatch backend --join " + i.Code
	for _, root := range i.Roots {
		text += " --root " + root + "=FOLDER"
	}
	if len(i.Roots) == 0 {
		text += fmt.Sprintf(" --root %[1]s=FOLDER\nAnd in the gateway's configuration, with a rule that names it:\n  endpoint \"files\" %[1]q { backend = %[1]q }", i.Name)
	}
	if host, _, _ := net.SplitHostPort(i.Address); config.IsLoopback(host) {
		text += "\nIt will dial " + i.Address + ". From another machine, set proxy and advertise in the gateway block first, or give --address."
	}
	return text + "\n"
}

// BackendTable lists backends, one a line.
func BackendTable(backends []access.Backend) string {
	return columns("No backends.\n", "NAME\tKEY\tLAST DIALLED IN", backends, func(b access.Backend) []string {
		if b.Connected.IsZero() {
			return []string{b.Name, "(invited)", "never"}
		}
		return []string{b.Name, fmt.Sprintf("%.16s", b.Key), moment(b.Connected)}
	})
}
