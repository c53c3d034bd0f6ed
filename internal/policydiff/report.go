package policydiff

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/internal/plaintext"
	"github.com/wirelatch/wirelatch/policy"
)

// A Report has a line for each change.
type Report struct {
	Widenings, Narrowings, Others, Traffic []string
}

// Compare reports what after changes.
func Compare(before, after *Side) *Report {
	r := &Report{}
	for _, change := range policy.Diff(before.version(), after.version()) {
		if change.Widens {
			r.Widenings = append(r.Widenings, describe(change))
		} else {
			r.Narrowings = append(r.Narrowings, describe(change))
		}
	}
	for _, heading := range keysOf(before.blocks, after.blocks) {
		r.compareBlock(heading, before.blocks[heading], after.blocks[heading])
	}
	for _, heading := range keysOf(before.authorities, nil) {
		if now, kept := after.authorities[heading]; kept && now != before.authorities[heading] {
			r.Widenings = append(r.Widenings, heading+": the content of its ca_file differs")
		}
	}
	for _, name := range keysOf(before.Endpoints, nil) {
		if now, kept := after.snapshots[name]; kept && now != before.snapshots[name] {
			r.Others = append(r.Others, fmt.Sprintf("the snapshot of endpoint %s differs, and with it what tests see through", name))
		}
		for _, host := range before.Endpoints[name].Hosts {
			if heir := after.Route(host); heir != nil && heir.Name != name {
				r.Widenings = append(r.Widenings, fmt.Sprintf("%s moves from endpoint %s to %s", host.Address(), name, heir.Name))
			}
		}
	}
	return r
}

func keysOf[V any](a, b map[string]V) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b)))))
}

func describe(c policy.Change) string {
	who := c.Agent + " on " + c.Endpoint
	switch {
	case c.Unsure:
		return fmt.Sprintf("%s: the targets of %s are too intricate to compare, so it may widen", who, c.Example.Verb)
	case c.Example.Verb == "" && c.Widens:
		return who + ": now reaches the endpoint"
	case c.Example.Verb == "":
		return who + ": no longer reaches the endpoint"
	}
	line := fmt.Sprintf("%s: %s -> %s, as in %s", who, c.From, c.To, c.Example)
	for _, note := range []struct {
		applies bool
		text    string
	}{
		{c.Limits && c.Widens, "with a looser limit"}, {c.Limits && !c.Widens, "with a tighter limit"},
		{c.From == c.To && !c.Limits, "on other terms"}, {c.Example.Implied, "where it is implied"},
		{c.Conditional, "depends on a condition"}, {c.NeedsGrant, "with a grant"},
	} {
		if note.applies {
			line += "; " + note.text
		}
	}
	for _, rule := range c.Rules {
		line += fmt.Sprintf(" (%s at %s)", rule, config.Position(rule.At))
	}
	return line
}

// compareBlock counts a change as a widening unless verdicts show its effect,
// or it only takes away something that is then out of use.
func (r *Report) compareBlock(heading string, was, now map[string]string) {
	typ, _, _ := strings.Cut(heading, " ")
	lines := &r.Widenings
	if slices.Contains([]string{"allow", "hold", "deny", "mask", "test", "agent"}, typ) ||
		now == nil && slices.Contains([]string{"endpoint", "credential", "approver"}, typ) {
		lines = &r.Others
	}
	if now == nil {
		*lines = append(*lines, heading+" is removed")
		return
	}
	if was == nil {
		if *lines = append(*lines, heading+" is added"); lines == &r.Others {
			return
		}
	}
	for _, name := range keysOf(was, now) {
		line := fmt.Sprintf("%s: %s: %s -> %s", heading, name, shown(was[name]), shown(now[name]))
		switch {
		case was[name] == now[name]:
		case typ == "allow" && name == "approvers": // who may give a grant shows in no verdict
			r.Widenings = append(r.Widenings, line)
		default:
			*lines = append(*lines, line)
		}
	}
}

func shown(value string) string {
	if value == "" {
		return "(not set)"
	}
	return strings.Join(strings.Fields(value), " ")
}

// Text is the report for a terminal.
func (r *Report) Text() string { return r.format("%s (%d)\n%s") }

// Markdown is the report as a comment. Each list is an indented code block, which
// no text inside it can end.
func (r *Report) Markdown() string { return r.format("### %s (%d)\n\n%s") }

func (r *Report) format(section string) string {
	var sections []string
	add := func(title string, lines []string) {
		var list strings.Builder
		for _, line := range lines {
			list.WriteString("    " + plaintext.Log(plaintext.Line(line)) + "\n")
		}
		if len(lines) > 0 {
			sections = append(sections, fmt.Sprintf(section, title, len(lines), list.String()))
		}
	}
	add("Widenings", r.Widenings)
	add("Narrowings", r.Narrowings)
	add("Other changes", r.Others)
	if sections == nil {
		sections = []string{"Nothing changes.\n"}
	}
	add("Recorded traffic", r.Traffic)
	return strings.Join(sections, "\n")
}
