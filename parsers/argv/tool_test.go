package argv

import (
	"strings"
	"testing"
)

func TestToolArguments(t *testing.T) {
	denying := &ToolGrammar{DeniedSubcommands: []string{"pr/merge"}, DeniedFlags: []string{"--output", "-x", "-exec"}, ReadOnly: []string{"pr/list"}}
	allowing := &ToolGrammar{Subcommands: []string{"issue"}, ReadOnly: []string{"status"}, Flags: []string{"-l", "-a", "-n", "--json"}, RefuseMetacharacters: true}
	for _, tt := range []struct {
		grammar    *ToolGrammar
		line, want string // an effect, or "" for a refusal
	}{
		{denying, "", "run -"},
		{denying, "pr list --state open", "inspect pr/list"},
		{denying, "pr view 12", "run pr/view"},
		{denying, "pr listing", "run pr/listing"},
		{denying, "pr --repo x list", "run pr"},
		{denying, "--repo x pr list", "run **"},
		{denying, "pr view -o a;b", "run pr/view"},
		{denying, "pr merge 12", ""},
		{denying, "PR Merge", ""},
		{denying, "pr --repo x merge", ""},
		{denying, "+nightly pr merge", ""},
		{denying, "a --output=x", ""},
		{denying, "a --out x", ""},
		{denying, "a -output", ""},
		{denying, "a -lx", ""},
		{denying, "a --exec", ""},
		{denying, "a -- -x", ""},
		{allowing, "issue close 3 -la -n5 --json=x -", "run issue/close"},
		{allowing, "status", "inspect status"},
		{allowing, "repo delete", ""},
		{allowing, "-l issue", ""},
		{allowing, "issue -lz", ""},
		{allowing, "issue --js", ""},
		{allowing, "issue $(x)", ""},
		{allowing, "issue a;b", ""},
		{allowing, "issue a\x00", ""},
	} {
		effect, err := tt.grammar.Read(strings.Fields(tt.line))
		if tt.want == "" && err == nil || tt.want != "" && (err != nil || effect.String() != tt.want) {
			t.Errorf("%q gave %v, %v; want %q", tt.line, effect, err, tt.want)
		}
	}
}
