package policyfile

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/wirelatch/wirelatch/internal/config"
)

// grantedRule is the starter policy's rule that grants switch on.
const grantedRule = "granted"

// A ToolChange is what to set in a tool's block. An empty value removes its attribute.
type ToolChange struct {
	Name     string
	Settings []Setting
	Command  []string // nil leaves it as it is
}

func (c ToolChange) apply(body *hclwrite.Body) error {
	spec, err := findSpec("endpoint", "tool")
	if err != nil {
		return err
	}
	if c.Command != nil {
		var words []hclwrite.Tokens
		for _, word := range c.Command {
			words = append(words, hclwrite.TokensForValue(cty.StringVal(word)))
		}
		body.SetAttributeRaw("command", hclwrite.TokensForTuple(words))
	}
	for _, setting := range c.Settings {
		attribute := spec.Attribute(setting.Name)
		if attribute == nil {
			_, err := render(spec, c.Name, []Setting{setting})
			return err
		}
		if setting.Value == "" {
			body.RemoveAttribute(setting.Name)
			continue
		}
		tokens, err := tokensFor(attribute, setting.Value)
		if err != nil {
			return err
		}
		body.SetAttributeRaw(setting.Name, tokens)
	}
	return nil
}

// RegisterTool adds a tool. If there is a rule named "granted" that grants switch on, the tool
// goes in the same file and among its endpoints, and grantable is true.
func RegisterTool(root string, change ToolChange) (added Block, grantable bool, _ error) {
	d, err := open(root)
	if err != nil {
		return added, false, err
	}
	draft := hclwrite.NewFile()
	if err := change.apply(draft.Body().AppendNewBlock("endpoint", []string{"tool", change.Name}).Body()); err != nil {
		return added, false, err
	}
	added.Text = string(hclwrite.Format(draft.Bytes()))
	rule, endpoints := d.grantedEndpoints()
	if endpoints == nil {
		added.At, err = Add(root, "", added.Text)
		return added, false, err
	}
	text, last := d.texts[rule.file], endpoints[len(endpoints)-1].Range().End.Byte
	text = strings.TrimRight(text[:last]+", endpoint."+change.Name+text[last:], "\n")
	added.At = d.files[rule.file].Path
	return added, true, d.save(rule.file, text+"\n\n"+added.Text)
}

// grantedEndpoints returns nil unless there is an allow named "granted" that is off without a grant.
func (d *draft) grantedEndpoints() (Block, []hcl.Expression) {
	for _, block := range d.blocks {
		if block.Type != "allow" || block.Name != grantedRule {
			continue
		}
		_, body, _ := config.Syntax(d.files[block.file]) // which has passed once
		at := slices.IndexFunc(body.Blocks, func(b *hclsyntax.Block) bool {
			return b.Type == "allow" && slices.Equal(b.Labels, []string{grantedRule})
		})
		if at < 0 {
			continue
		}
		attributes := body.Blocks[at].Body.Attributes
		if granted, endpoints := attributes["granted"], attributes["endpoints"]; granted != nil && endpoints != nil {
			on, _ := granted.Expr.(*hclsyntax.LiteralValueExpr)
			if list, _ := hcl.ExprList(endpoints.Expr); on != nil && on.Val.RawEquals(cty.True) && len(list) > 0 {
				return block, list
			}
		}
	}
	return Block{}, nil
}

func (d *draft) findTool(name string) (Block, error) {
	found, err := d.find("endpoint", name)
	if err != nil {
		return Block{}, err
	}
	if name == "" || found[0].Kind != "tool" {
		return Block{}, fmt.Errorf("endpoint %q is not a tool; `wirelatch tool list` shows those that are", name)
	}
	return found[0], nil
}

// UpdateTool changes one block, and leaves the rest of its file as it is.
func UpdateTool(root string, change ToolChange) (Block, error) {
	d, err := open(root)
	if err != nil {
		return Block{}, err
	}
	block, err := d.findTool(change.Name)
	if err != nil {
		return block, err
	}
	start, end := d.span(block)
	if err := change.apply(block.syntax.Body()); err != nil {
		return block, err
	}
	block.Text = string(hclwrite.Format(onItsOwnLines(block.syntax)))
	return block, d.save(block.file, d.texts[block.file][:start]+block.Text+d.texts[block.file][end:])
}

// onItsOwnLines breaks up a block that was written on one line, which can hold only one attribute.
func onItsOwnLines(block *hclwrite.Block) []byte {
	tokens := block.BuildTokens(nil)
	open := slices.IndexFunc(tokens, func(t *hclwrite.Token) bool { return t.Type == hclsyntax.TokenOBrace })
	if strings.HasSuffix(string(tokens[open+1].Bytes), "\n") {
		return tokens.Bytes()
	}
	file := hclwrite.NewFile()
	body := file.Body().AppendNewBlock(block.Type(), block.Labels()).Body()
	attributes := block.Body().Attributes()
	for _, name := range slices.Sorted(maps.Keys(attributes)) {
		body.SetAttributeRaw(name, attributes[name].Expr().BuildTokens(nil))
	}
	// The comments above the block, and any after its brace, stay.
	heading := slices.IndexFunc(tokens, func(t *hclwrite.Token) bool { return t.Type == hclsyntax.TokenIdent })
	closing := len(tokens) - 1
	for tokens[closing].Type != hclsyntax.TokenCBrace {
		closing--
	}
	return slices.Concat(tokens[:heading].Bytes(), bytes.TrimSpace(file.Bytes()), tokens[closing+1:].Bytes())
}

// RemoveTool takes a tool out, and out of the rule that [RegisterTool] put it in.
func RemoveTool(root, name string) (Block, error) {
	d, err := open(root)
	if err != nil {
		return Block{}, err
	}
	block, err := d.findTool(name)
	if err != nil {
		return block, err
	}
	rule, endpoints := d.grantedEndpoints()
	at := slices.IndexFunc(endpoints, func(e hcl.Expression) bool {
		return d.texts[rule.file][e.Range().Start.Byte:e.Range().End.Byte] == "endpoint."+name
	})
	if at < 1 || rule.file != block.file {
		return Remove(root, "endpoint", name)
	}
	text := d.texts[block.file]
	start, end := d.span(block)
	from, to := endpoints[at-1].Range().End.Byte, endpoints[at].Range().End.Byte
	if start < from {
		return block, d.save(block.file, without(text[:from]+text[to:], start, end))
	}
	text = without(text, start, end)
	return block, d.save(block.file, text[:from]+text[to:])
}
