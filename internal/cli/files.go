package cli

import (
	"bufio"
	"fmt"
	"io"
	"strings"

	"github.com/wirelatch/wirelatch/internal/agentapi"
	"github.com/wirelatch/wirelatch/internal/plaintext"
)

// FileLine shows an entry. A folder's path ends in a slash.
func FileLine(entry agentapi.FileEntry, long bool) string {
	line := entry.Path
	if entry.Type == agentapi.TypeFolder {
		line += "/"
	}
	if long {
		line = fmt.Sprintf("%-7s %s %10d %s %s", entry.Type, entry.Mode, entry.Size, moment(entry.Modified), line)
	}
	return plaintext.Line(line) + "\n"
}

// An EntryPrinter writes pages of entries as lines, or as one JSON array.
type EntryPrinter struct {
	Long, JSON bool

	printed int
}

// Print writes one page.
func (p *EntryPrinter) Print(w io.Writer, page agentapi.FileEntries) error {
	out := bufio.NewWriter(w) // it keeps the first error
	for _, entry := range page.Entries {
		if !p.JSON {
			_, _ = out.WriteString(FileLine(entry, p.Long))
			continue
		}
		encoded, err := JSON(entry)
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "%c\n%s", "[,"[min(p.printed, 1)], strings.TrimSpace(encoded))
		p.printed++
	}
	if p.JSON && !page.Truncated {
		fmt.Fprintln(out, []string{"[]", "\n]"}[min(p.printed, 1)])
	}
	return out.Flush()
}

// Written confirms a write.
func Written(path string, written agentapi.FileWritten) string {
	did := "Wrote"
	if written.Created {
		did = "Created"
	}
	return fmt.Sprintf("%s %s, which now has %s.\n", did, plaintext.Line(path), count(int(written.Size), "byte"))
}
