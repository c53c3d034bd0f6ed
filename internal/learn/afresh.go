package learn

import (
	"slices"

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
			has := block.Body.Attributes
			if block.Type == "test" || block.Type == "allow" && has["when"] == nil && has["require"] == nil && has["granted"] == nil {
				text = text[:block.Range().Start.Byte] + text[block.Range().End.Byte:]
			}
		}
		kept = append(kept, config.File{Path: file.Path, Text: text})
	}
	return propose(kept, agent, dir, true)
}
