// Manpages writes a manual page for each of a program's commands, from its --help:
//
//	manpages PROGRAM VERSION FOLDER
//
// Cobra's own generator would have to be linked into the program. The pages' date
// is $SOURCE_DATE_EPOCH.
package main

import (
	"cmp"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

var (
	heading = regexp.MustCompile(`^(Usage|Aliases|Examples|Available Commands|Flags|Global Flags):$`)
	flagRow = regexp.MustCompile(`^ +(-\S.*?) {2,}(.*)$`)
	escapes = strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "`", `\(ga`, "~", `\(ti`, "^", `\(ha`)
)

type manual struct{ program, version, folder, date string }

func main() {
	log.SetFlags(0)
	seconds, err := strconv.ParseInt(os.Getenv("SOURCE_DATE_EPOCH"), 10, 64)
	if err != nil || len(os.Args) != 4 {
		log.Fatal("usage: SOURCE_DATE_EPOCH=SECONDS manpages PROGRAM VERSION FOLDER")
	}
	m := manual{os.Args[1], os.Args[2], os.Args[3], time.Unix(seconds, 0).UTC().Format(time.DateOnly)}
	if err := m.write([]string{filepath.Base(m.program)}, ""); err != nil {
		log.Fatal(err)
	}
}

// write makes the page of one command, and those of the commands below it.
func (m manual) write(command []string, summary string) error {
	help, err := exec.Command(m.program, slices.Concat([]string{"help"}, command[1:])...).Output()
	if err != nil {
		return fmt.Errorf("help for %s: %w", strings.Join(command, " "), err)
	}
	parts, name := sections(string(help)), strings.Join(command, "-")
	if parts[""] == nil || parts["Usage"] == nil {
		return fmt.Errorf("the help of %s has no description or no usage", name)
	}
	var page strings.Builder
	fmt.Fprintf(&page, ".TH %q 1 %q %q \"Wirelatch manual\"\n.nh\n.ad l\n", strings.ToUpper(name), m.date, "Wirelatch "+m.version)
	fmt.Fprintf(&page, ".SH NAME\n%s \\- %s\n", name, escapes.Replace(cmp.Or(summary, parts[""][0])))
	page.WriteString(section("SYNOPSIS", parts["Usage"], ownLine))
	page.WriteString(section("DESCRIPTION", parts[""], prose))
	page.WriteString(section("ALIASES", parts["Aliases"], ownLine))
	page.WriteString(section("OPTIONS", slices.Concat(parts["Flags"], parts["Global Flags"]), option))
	page.WriteString(section("EXAMPLES", parts["Examples"], ownLine))
	rows := slices.DeleteFunc(parts["Available Commands"], func(row string) bool { return strings.HasPrefix(row, "  help ") })
	page.WriteString(section("COMMANDS", rows, func(row string) string {
		word, summary := commandRow(row)
		return fmt.Sprintf(".TP\n.BR %s (1)\n%s", escapes.Replace(name+"-"+word), text(summary))
	}))
	page.WriteString(".SH SEE ALSO\n")
	if len(command) > 1 {
		fmt.Fprintf(&page, ".BR %s (1),\n", escapes.Replace(strings.Join(command[:len(command)-1], "-")))
	}
	page.WriteString("the manual in share/doc/wirelatch, below /usr or /usr/local\n")
	for _, row := range rows {
		word, summary := commandRow(row)
		if err := m.write(append(slices.Clip(command), word), summary); err != nil {
			return err
		}
	}
	return os.WriteFile(filepath.Join(m.folder, name+".1"), []byte(page.String()), 0o644) //nolint:gosec // for everyone to read
}

// sections returns the lines under each heading. The description has none.
func sections(help string) map[string][]string {
	parts, current := map[string][]string{}, ""
	for line := range strings.SplitSeq(help, "\n") {
		if heading.MatchString(line) {
			current = strings.TrimSuffix(line, ":")
		} else if current == "" || strings.HasPrefix(line, " ") {
			parts[current] = append(parts[current], line)
		}
	}
	return parts
}

func commandRow(row string) (word, summary string) {
	word, summary, _ = strings.Cut(strings.TrimSpace(row), " ")
	return word, strings.TrimSpace(summary)
}

func section(title string, lines []string, render func(string) string) string {
	if len(lines) == 0 {
		return ""
	}
	body := ".SH " + title + "\n"
	for _, line := range lines {
		body += render(line)
	}
	return strings.TrimSuffix(body, ".PP\n")
}

// text is a line that roff cannot take for a request.
func text(line string) string { return `\&` + escapes.Replace(strings.TrimSpace(line)) + "\n" }

func ownLine(line string) string { return text(line) + ".br\n" }

func prose(line string) string {
	switch {
	case line == "":
		return ".PP\n"
	case line[0] == ' ' || line[0] == '\t':
		return ".RS\n" + text(line) + ".RE\n"
	}
	return text(line)
}

func option(line string) string {
	if row := flagRow.FindStringSubmatch(line); row != nil {
		return ".TP\n\\fB" + escapes.Replace(row[1]) + "\\fR\n" + text(row[2])
	}
	return text(line)
}
