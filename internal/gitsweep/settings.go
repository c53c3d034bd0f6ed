package gitsweep

import (
	"iter"
	"regexp"
	"slices"
	"strings"
)

const (
	// harmless are the settings that ordinary git commands write, and that start no program.
	harmless = `core.repositoryformatversion core.filemode core.bare core.logallrefupdates core.ignorecase core.precomposeunicode core.symlinks
		core.autocrlf core.eol core.sparsecheckout core.sparsecheckoutcone index.sparse init.defaultbranch user.name user.email
		extensions.objectformat extensions.refstorage extensions.worktreeconfig extensions.relativeworktrees lfs.repositoryformatversion
		remote.url remote.pushurl remote.fetch remote.tagopt remote.mirror remote.promisor remote.partialclonefilter
		branch.remote branch.pushremote branch.merge branch.rebase pull.rebase pull.ff push.default push.autosetupremote
		submodule.url submodule.active gc.auto commit.gpgsign`

	switchedOff = "# switched off by wirelatch run: "
)

// A line of git's settings, with the heading that it is under.
type line struct{ heading, text string }

// A setting has a key only if its line can be read in just one way.
type setting struct {
	line
	raw, key, value string
	inert           bool // a heading, a comment or nothing
}

// settingsIn knows only the plainest of git's syntax. All else is switched off,
// so git cannot read what is left in another way.
func settingsIn(text string) iter.Seq[setting] {
	heading := regexp.MustCompile(`^\[([A-Za-z0-9-]+)(?: "[^"\\[:cntrl:]]*")?\]$`)
	assignment := regexp.MustCompile(`^([A-Za-z][A-Za-z0-9-]*)[ \t]*(?:=[ \t]*((?:[^\\[:cntrl:]]|\\[^[:cntrl:]])*))?$`)
	return func(yield func(setting) bool) {
		var under []string
		for raw := range strings.Lines(text) {
			s := setting{raw: raw, line: line{text: strings.Trim(strings.TrimSuffix(strings.TrimSuffix(raw, "\n"), "\r"), " \t")}}
			switch {
			case s.text == "" || s.text[0] == '#' || s.text[0] == ';':
				s.inert = true
			case s.text[0] == '[':
				under = heading.FindStringSubmatch(s.text)
				s.inert = under != nil
			case under != nil:
				if parts := assignment.FindStringSubmatch(s.text); parts != nil {
					s.heading, s.key, s.value = under[0], strings.ToLower(under[1]+"."+parts[1]), parts[2]
				}
			}
			if !yield(s) {
				return
			}
		}
	}
}

// disarmed makes a comment of each setting that is neither harmless nor trusted.
func disarmed(text string, trusted func(setting) bool) string {
	var result strings.Builder
	keys := strings.Fields(harmless)
	for s := range settingsIn(text) {
		if !s.inert && (s.key == "" || !slices.Contains(keys, s.key) && !trusted(s)) {
			result.WriteString(switchedOff)
		}
		result.WriteString(s.raw)
	}
	return result.String()
}
