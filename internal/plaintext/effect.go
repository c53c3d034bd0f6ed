package plaintext

import (
	"strings"

	"github.com/wirelatch/wirelatch/internal/lazy"
)

// noColumn takes three parts, since in public.- the dash is a name.
var noColumn = lazy.Regexp(`^((?:[^."]|"[^"]*")+\.(?:[^."]|"[^"]*")+)\.-( \(implied\))?$`)

// Effect words a printed effect or target for a person. To rules, public.orders.-
// is a table apart from the columns that they name; to a person it is the table.
func Effect(protocol, effect string) string {
	if protocol != "postgres" || !strings.Contains(effect, ".-") { // spares nearly every record the pattern
		return effect
	}
	return noColumn().ReplaceAllString(effect, "$1$2")
}
