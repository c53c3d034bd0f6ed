package starter

import (
	"embed"
	"fmt"
	"io/fs"
	"strings"

	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/policy"
)

//go:embed presets/*.hcl
var presets embed.FS

// presetAgent is in every preset, so that each is a whole policy.
const presetAgent = "agent \"coder\" {}\n\n"

// PresetNames lists the presets in order.
func PresetNames() []string {
	names, _ := fs.Glob(presets, "presets/*.hcl") // the pattern is well formed
	for i, name := range names {
		names[i] = strings.TrimSuffix(strings.TrimPrefix(name, "presets/"), ".hcl")
	}
	return names
}

// Presets returns the named presets as one policy, for one agent.
func Presets(names []string) (string, error) {
	if len(names) == 0 {
		names = []string{""}
	}
	var (
		files []config.File
		texts []string
	)
	for i, name := range names {
		content, err := presets.ReadFile("presets/" + name + ".hcl")
		if err != nil {
			return "", fmt.Errorf("no preset is named %q; %s", name, policy.Suggest(name, PresetNames()))
		}
		text := string(content)
		if i > 0 {
			text = strings.Replace(text, presetAgent, "", 1)
		}
		files, texts = append(files, config.File{Path: name, Text: text}), append(texts, text)
	}
	if _, err := config.Parse(files); err != nil {
		return "", fmt.Errorf("these presets cannot be combined:\n%w", err)
	}
	return strings.Join(texts, "\n"), nil
}
