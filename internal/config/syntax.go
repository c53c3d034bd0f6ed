package config

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// Syntax parses one file within the limits of a configuration, without reading
// what its blocks mean. Positions in the body are those of the text returned,
// which has the file's lines but no byte-order mark, CR or trailing space.
func Syntax(file File) (text string, body *hclsyntax.Body, err error) {
	file.Text = tidy(file.Text)
	body, problem := parseText(file)
	if problem != nil {
		return "", nil, Problems{problem}
	}
	return file.Text, body, nil
}

func parseText(file File) (*hclsyntax.Body, *hcl.Diagnostic) {
	if problem := checkText(file); problem != nil {
		return nil, problem
	}
	parsed, problems := hclsyntax.ParseConfig([]byte(file.Text), file.Path, hcl.InitialPos)
	if problems.HasErrors() {
		return nil, problems[0] // the rest mostly follow from the first
	}
	return parsed.Body.(*hclsyntax.Body), nil
}
