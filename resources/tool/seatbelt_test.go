package tool

import (
	"slices"
	"strings"
	"testing"

	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/resources"
	"github.com/wirelatch/wirelatch/resources/process"
)

// This reads the profile's text. Nothing here runs it.
func TestSeatbeltProfile(t *testing.T) {
	const awkward = `a") (allow default) ("/.env`
	l := &launch{
		Tool: &config.Tool{}, call: &resources.Call{Config: &config.Config{}}, spec: process.Spec{Argv: []string{"/bin/sh"}},
		views: []*view{{root: &resources.Root{Path: "/work"}, mounts: []mount{{".", writable, true}, {awkward, hidden, false}}}},
	}
	args := l.seatbeltProfile("/scratch", "")
	profile := args[len(args)-1]
	at := slices.IndexFunc(args, func(arg string) bool { return strings.HasSuffix(arg, "=/work/"+awkward) })
	if at < 0 || strings.Contains(profile, "allow default") || strings.Contains(profile, "network") {
		t.Fatalf("a name or the network got into the profile: %q", args)
	}
	name, _, _ := strings.Cut(args[at], "=")
	if strings.Index(profile, `(deny file-read-data file-read-xattr file-write* (subpath (param "`+name+`")))`) < strings.LastIndex(profile, "(allow ") {
		t.Errorf("the rule that hides a file does not come last:\n%s", profile)
	}
	if args = l.seatbeltProfile("/scratch", "127.0.0.1:4321"); !strings.Contains(args[len(args)-1], `(remote tcp "localhost:4321")`) {
		t.Error("the way to the gateway is closed")
	}
}
