package setup

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

// setTOML gives a key of a table a value, and leaves every other byte.
func setTOML(file []byte, table []string, key string, value []byte) ([]byte, error) {
	text := bytes.TrimPrefix(file, []byte("\ufeff"))
	if err := checkTOML(text); err != nil {
		return nil, err
	}
	eol, line := newline(text), key+" = "+string(value)
	start, end, added := len(text), len(text), eol+"["+table[0]+"."+table[1]+"]"+eol+line+eol
	if len(text) == 0 {
		added = added[len(eol):]
	}
	var (
		parser unstable.Parser
		within bool
	)
	for parser.Reset(text); parser.NextExpression(); {
		expression := parser.Expression()
		var (
			names []string
			last  unstable.Range
		)
		for keys := expression.Key(); keys.Next(); {
			names, last = append(names, string(keys.Node().Data)), keys.Node().Raw
		}
		if expression.Kind == unstable.KeyValue {
			last = expression.Raw
		} else {
			within = slices.Equal(names, table)
		}
		if !within {
			continue
		}
		start, end = int(last.Offset), int(last.Offset+last.Length)
		if expression.Kind == unstable.KeyValue && slices.Equal(names, []string{key}) {
			added = line
			break
		}
		rest, _, _ := bytes.Cut(text[end:], []byte(eol))
		end += len(rest)
		start, added = end, eol+line
	}
	changed := slices.Concat(text[:start], []byte(added), text[end:])
	if checkTOML(changed) != nil {
		return nil, fmt.Errorf("%s is written inline; write its entries as tables, such as [%s.%s]", table[0], table[0], table[1])
	}
	return slices.Concat(file[:len(file)-len(text)], changed), nil
}

func checkTOML(text []byte) error {
	err := toml.Unmarshal(text, new(map[string]any))
	if problem, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := problem.Position()
		return fmt.Errorf("line %d: %w", line, err)
	}
	return err
}
