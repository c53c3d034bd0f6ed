package learn

import (
	"slices"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/wirelatch/wirelatch/internal/config"
)

// ProposeAfresh is [Propose] for all of the agent's traffic, as if files had no
// tests and no plain allow rules. Whatever restricts the agent stays in force.
func ProposeAfresh(files []config.File, agent, dir string) (string, error) {
	if _, err := config.Parse(files); err != nil { // while errors still have their own lines
		return "", err
	}
	var kept []config.File
	for _, file := range files {
		text, body, err := config.Syntax(file)
		if err != nil {
			return "", err
		}
		for _, block := range slices.Backward(body.Blocks) {
			if block.Type == "test" || isPlainAllow(block) {
				text = text[:block.Range().Start.Byte] + text[block.Range().End.Byte:]
			}
		}
		kept = append(kept, config.File{Path: file.Path, Text: text})
	}
	return propose(kept, agent, dir, true)
}

// isPlainAllow is true of one that has a scope, and no condition or limit.
func isPlainAllow(block *hclsyntax.Block) bool {
	for name := range block.Body.Attributes {
		if !slices.Contains([]string{"endpoints", "agents", "verbs", "targets", "except", "reason"}, name) {
			return false
		}
	}
	return block.Type == "allow"
}
