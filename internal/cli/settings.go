package cli

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/wirelatch/wirelatch/internal/config"
)

// LoadSettings reads the gateway block alone. A gateway goes on running while
// its policy has a mistake in it, and its holds still need answers.
func LoadSettings(path string) (config.Settings, error) {
	files, err := config.Read(path)
	if err != nil {
		return config.Settings{}, err
	}
	blocks, found, broken := make([]config.File, len(files)), false, false
	for i, file := range files {
		blocks[i].Path = file.Path
		parsed, problems := hclsyntax.ParseConfig([]byte(file.Text), file.Path, hcl.InitialPos)
		broken = broken || problems.HasErrors()
		for _, block := range parsed.Body.(*hclsyntax.Body).Blocks {
			if block.Type == "gateway" {
				blocks[i].Text += string(block.Range().SliceBytes(parsed.Bytes)) + "\n"
				found = true
			}
		}
	}
	cfg, err := config.Parse(blocks)
	if err != nil || (broken && !found) { // the whole files give errors their right lines
		if cfg, err = config.Parse(files); err != nil {
			return config.Settings{}, err
		}
	}
	return cfg.Gateway, nil
}
