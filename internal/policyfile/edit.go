// Package policyfile changes the files that a policy is kept in. It keeps their
// comments, and a running gateway never sees half of a change.
package policyfile

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclwrite"

	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/internal/plaintext"
	"github.com/wirelatch/wirelatch/policy"
)

// A Block is one block of a configuration, with the comments just above it.
type Block struct {
	Type string `json:"type"`
	Kind string `json:"kind,omitempty"`
	Name string `json:"name,omitempty"`
	At   string `json:"at"`
	Text string `json:"text"`

	file   int
	syntax *hclwrite.Block
}

// A draft is a configuration's files, open for one change.
type draft struct {
	root   string
	files  []config.File
	texts  []string // as they were parsed
	syntax []*hclwrite.File
	blocks []Block
}

func open(root string) (_ *draft, err error) {
	d := &draft{root: root}
	if d.files, err = config.Read(root); err != nil {
		return nil, err
	}
	for i, file := range d.files {
		text, body, err := config.Syntax(file)
		if err != nil {
			return nil, err
		}
		syntax, problems := hclwrite.ParseConfig([]byte(text), file.Path, hcl.InitialPos)
		if problems.HasErrors() {
			return nil, config.Problems(problems)
		}
		d.texts, d.syntax = append(d.texts, text), append(d.syntax, syntax)
		for j, block := range syntax.Body().Blocks() {
			labels := slices.Concat([]string{"", ""}, body.Blocks[j].Labels)
			d.blocks = append(d.blocks, Block{
				Type: block.Type(), Kind: labels[len(labels)-2], Name: labels[len(labels)-1], At: config.Position(body.Blocks[j].TypeRange),
				Text: strings.TrimSpace(string(block.BuildTokens(nil).Bytes())) + "\n", file: i, syntax: block,
			})
		}
	}
	return d, nil
}

// find takes "" for any type or name, and "rule" for an allow, hold or deny.
func (d *draft) find(typ, name string) ([]Block, error) {
	found, types, names := []Block{}, []string{"rule"}, []string(nil)
	for _, block := range d.blocks {
		types = append(types, block.Type)
		if typ != "" && typ != block.Type && (typ != "rule" || !slices.Contains([]string{"allow", "hold", "deny"}, block.Type)) {
			continue
		}
		if names = append(names, block.Name); name == "" || name == block.Name {
			found = append(found, block)
		}
	}
	switch {
	case len(found) > 0 || typ == "":
		return found, nil
	case names == nil:
		return nil, fmt.Errorf("the configuration has no %q block; %s", typ, policy.Suggest(typ, types))
	}
	return nil, fmt.Errorf("no %s is named %q; %s", typ, name, policy.Suggest(name, names))
}

// save writes one file's new text, if the configuration loads with it.
func (d *draft) save(file int, text string) error {
	d.files[file].Text = asSaved(d.files[file], text)
	if _, err := config.Parse(d.files); err != nil {
		return fmt.Errorf("nothing was changed, because the configuration would not load:\n%w", err)
	}
	return Save(d.root, d.files[file])
}

// Show returns the blocks of a type and name, either of which may be empty. The
// configuration must load, so that a secret pasted into it is not shown.
func Show(root, typ, name string) ([]Block, error) {
	d, err := open(root)
	if err == nil {
		_, err = config.Parse(d.files)
	}
	if err != nil {
		return nil, err
	}
	return d.find(typ, name)
}

// Add appends a block to the named file of the configuration, or if that is "" to
// the last one with a block of its type, and returns the file's path.
func Add(root, path, block string) (string, error) {
	d, err := open(root)
	if err != nil {
		return "", err
	}
	file := 0
	for _, other := range d.blocks {
		if strings.HasPrefix(block, other.Type+" ") {
			file = other.file
		}
	}
	if path != "" {
		var paths []string
		for _, file := range d.files {
			paths = append(paths, filepath.Clean(file.Path))
		}
		if file = slices.Index(paths, filepath.Clean(path)); file < 0 {
			return "", fmt.Errorf("%s is not a file of the configuration; %s", path, policy.Suggest(path, paths))
		}
	}
	text := strings.TrimRight(strings.ReplaceAll(strings.TrimPrefix(d.files[file].Text, "\ufeff"), "\r\n", "\n"), "\n")
	return d.files[file].Path, d.save(file, text+"\n\n"+block)
}

// Remove takes out one block with the comments just above it, and returns them.
func Remove(root, typ, name string) (Block, error) {
	d, err := open(root)
	if err != nil {
		return Block{}, err
	}
	found, err := d.find(typ, name)
	if err == nil && (len(found) != 1 || name == "") {
		err = fmt.Errorf("%d blocks fit; give the type and the name of one", len(found))
	}
	if err != nil {
		return Block{}, err
	}
	block := found[0]
	start, end := d.span(block)
	return block, d.save(block.file, without(d.texts[block.file], start, end))
}

// span is where a block is in its file's text. Tokens would write a tab back as a
// space, so they only say where to cut.
func (d *draft) span(block Block) (start, end int) {
	all, own := d.syntax[block.file].BuildTokens(nil), block.syntax.BuildTokens(nil)
	start = len(all[:slices.Index(all, own[0])].Bytes())
	return start, start + len(own.Bytes())
}

// without cuts a block out of text, and leaves no second blank line.
func without(text string, start, end int) string {
	before, after := text[:start], text[end:]
	if strings.HasSuffix(before, "\n\n") {
		after = strings.TrimLeft(after, "\n")
	}
	return before + after
}

// Listing is a line for each block, or the whole text of each.
func Listing(blocks []Block, whole bool) string {
	var text strings.Builder
	for _, block := range blocks {
		if whole {
			text.WriteString(plaintext.Block("# " + block.At + "\n" + block.Text))
		} else {
			text.WriteString(plaintext.Line(fmt.Sprintf("%-22s %-30s %s", block.Type+" "+block.Kind, block.Name, block.At)) + "\n")
		}
	}
	return text.String()
}
