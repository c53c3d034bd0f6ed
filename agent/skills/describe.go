package skills

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/wirelatch/wirelatch/internal/agentapi"
	"github.com/wirelatch/wirelatch/internal/plaintext"
)

// Describe says in Markdown what the agent may do, with the grants in force.
func Describe(outline *agentapi.Outline) string {
	var text strings.Builder
	fmt.Fprintf(&text, "You are the agent %s. %s\n", outline.Agent, precedence)
	if len(outline.Endpoints) == 0 {
		text.WriteString("\nNo rule lets you use anything. Ask the operator to add one.\n")
	}
	for _, endpoint := range outline.Endpoints {
		describeEndpoint(&text, endpoint)
		for _, grant := range endpoint.Grants {
			item(&text, "Grant "+grant.ID+" until "+grant.Expires.UTC().Format(time.RFC3339)+": "+grant.Scope+optional(", without the approval of rule ", grant.Rule))
		}
		if len(endpoint.Grantable) > 0 {
			item(&text, "Usable now: "+list(slices.Concat(endpoint.Reads, endpoint.Changes), "nothing")+". You may ask for: "+list(endpoint.Grantable, ""))
		}
	}
	return text.String()
}

const precedence = "A denial beats an approval, an approval beats an allowance, and what no line covers is denied."

func describeEndpoint(text *strings.Builder, endpoint agentapi.EndpointOutline) {
	fmt.Fprintf(text, "\n## %s (%s)\n\n", plaintext.Line(endpoint.Name), endpoint.Kind)
	if endpoint.OnAgent {
		item(text, "These files are on your own machine: use your own tools on them.")
	}
	if len(endpoint.Hosts) > 0 {
		item(text, "Hosts: "+list(endpoint.Hosts, ""))
	}
	if len(endpoint.Placeholders) > 0 {
		item(text, "Where the API takes its credential, send the placeholder: "+list(endpoint.Placeholders, ""))
	}
	for _, rule := range endpoint.Rules {
		line := map[string]string{"allow": "Allowed", "hold": "Needs a person's approval", "deny": "Denied"}[rule.Verdict]
		if rule.NeedsGrant {
			line += ", where you hold a grant"
		}
		if rule.Conditional {
			line += ", under some conditions"
		}
		item(text, line+": "+strings.Join(rule.Verbs, ", ")+" on "+scope(rule.Targets, rule.Except)+
			optional("; requires ", rule.Require)+" (rule "+rule.Name+optional(": ", rule.Reason)+")")
	}
	for _, profile := range endpoint.Profiles {
		item(text, "Profile "+profile.Name+" limits you to "+scope(profile.Targets, profile.Except))
	}
}

func item(text *strings.Builder, line string) { text.WriteString("- " + plaintext.Line(line) + "\n") }

func scope(targets, except []string) string {
	return list(targets, "everything") + optional(" except ", list(except, ""))
}

func list(words []string, empty string) string {
	if len(words) == 0 {
		return empty
	}
	return "`" + strings.Join(words, "`, `") + "`"
}

func optional(prefix, text string) string {
	if text == "" {
		return ""
	}
	return prefix + text
}

// DescribeTools says in Markdown how each tool is used.
func DescribeTools(tools []agentapi.Tool) string {
	var text strings.Builder
	for _, tool := range tools {
		fmt.Fprintf(&text, "\n### %s\n\n", plaintext.Line(tool.Name))
		subcommands := tool.Subcommands
		if !tool.MayRun {
			subcommands = tool.ReadOnly
		}
		for _, line := range []string{
			tool.Description,
			optional("Examples: ", list(tool.Examples, "")),
			optional("Only these subcommands: ", list(subcommands, "")),
			optional("Only these flags: ", list(tool.Flags, "")),
			optional("Never: ", list(slices.Concat(tool.DeniedSubcommands, tool.DeniedFlags), "")),
			optional("Sees the files of: ", list(slices.Concat(tool.Reads, tool.Writes), "")),
			optional("Is stopped after ", tool.Timeout),
		} {
			if line != "" {
				item(&text, line)
			}
		}
	}
	return text.String()
}
