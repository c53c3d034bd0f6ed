package syntax_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	pgquery "github.com/pganalyze/pg_query_go/v6"

	"github.com/wirelatch/wirelatch/parsers/sql/syntax"
)

func nest(open, middle, end string, depth int) string {
	return strings.Repeat(open, depth) + middle + strings.Repeat(end, depth)
}

func TestLimits(t *testing.T) {
	repeat := strings.Repeat
	for name, tt := range map[string]struct{ text, code string }{
		"rows":             {"insert into t values " + repeat("(1, 'a', now()), ", 10_000) + "(1)", ""},
		"list":             {"select 1 where a in (" + repeat("1,", 100_000) + "1)", ""},
		"or":               {"select 1 where " + repeat("a = 1 or ", 10_000) + "true", ""},
		"union":            {repeat("select 1, 2 union all ", 2_000) + "select 1, 2", ""},
		"case":             {"select case" + repeat(" when a = 1 then 2", 5_000) + " end", ""},
		"statements":       {repeat("select 1;", 20_000), ""},
		"sum":              {"select " + repeat("1+", 1_000) + "1", ""},
		"columns":          {"update t set (" + repeat("a,", 100) + "a) = (" + repeat("1,", 100) + "1)", ""},
		"long string":      {"select '" + repeat("x", 4<<20) + "'", ""},
		"deep sum":         {"select " + repeat("1+", 24_000) + "1", "54001"},
		"deepest postfix":  {"select a" + repeat(" isnull", 199_000), "54001"},
		"deeper sum":       {"select " + repeat("1+", 400_000) + "1", "54001"},
		"deep union":       {repeat("select 1, 2 union ", 20_000) + "select 1, 2", "54001"},
		"deep join":        {"select from a" + repeat(" cross join a", 20_000), "54001"},
		"deep not":         {"select " + repeat("not ", 20_000) + "true", "54001"},
		"deep brackets":    {"select " + nest("(", "1", ")", 100_000), "54001"},
		"unclosed":         {"select " + repeat("(", 100_000), "54001"},
		"after a string":   {"select e'a'\n'\\'', " + repeat("1+", 400_000) + "1 --'", "54001"},
		"many tokens":      {"select " + repeat("1,", 600_000) + "1", "54000"},
		"many bytes":       {repeat(" ", syntax.MaxBytes+1), "54000"},
		"doubling tree":    {nest("update t set (a, b) = (with u as (", "select", ") select)", 40), "54000"},
		"repeated string":  {"update t set a = 1, (" + repeat("a,", 1_000) + "a) /**/ = (select '" + repeat("x", 1<<20) + "')", "54000"},
		"NUL":              {"select 1\x00; drop table t", "42601"},
		"unfinished quote": {"select 'a", "42601"},
	} {
		_, err := syntax.Parse(tt.text)
		code := ""
		if refusal, ok := errors.AsType[*syntax.Error](err); ok {
			code = refusal.Code
		}
		if code != tt.code || (err == nil) != (code == "") {
			t.Errorf("%s: %q (%.100v), want %q", name, code, err, tt.code)
		}
	}
}

func TestNewerSyntaxIsExplained(t *testing.T) {
	_, err := syntax.Parse("update é set a = 1 returning with (old as o) o.a")
	refusal, ok := errors.AsType[*syntax.Error](err)
	if !ok || refusal.Position != 30 || refusal.Message != `syntax error at or near "with"` || !strings.Contains(refusal.Hint, "PostgreSQL 17") {
		t.Errorf("%+v", refusal)
	}
}

var pieces = []string{
	"'", "'", "''", "e'", "E'", "b'", "x'", "n'", "u&'", `u&"`, `"`, `\`, `\'`, "$$", "$a$", "$", "$1", "--", "/*", "*/", "/", "*", "-", "+",
	"\n", "\r", " ", " ", "\v", "a", "e", "é", "1", "1.", ".", "1e", "0x", "_", ",", ",", "(", ")", ";",
}

// The limits hold only if no comma or bracket is taken for part of a string or comment, or the other way round.
func TestLexerAgreesWithPostgres(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // seeded, to be repeatable
	compared := 0
	for range 100_000 {
		var text string
		for range 1 + random.IntN(10) {
			text += pieces[random.IntN(len(pieces))]
		}
		scanned, err := pgquery.Scan(text)
		if err != nil {
			continue
		}
		var got, want []int
		for _, token := range scanned.GetTokens() {
			if token.GetToken() < 128 && strings.ContainsRune(",();", rune(token.GetToken())) {
				want = append(want, int(token.GetStart()))
			}
		}
		lexer := syntax.Lexer{Text: text}
		for token := lexer.Next(); token.Kind != syntax.End; token = lexer.Next() {
			if strings.Contains(",();", text[token.Start:token.Start+1]) {
				got = append(got, token.Start)
			}
		}
		if compared++; !slices.Equal(got, want) {
			t.Fatalf("%q: punctuation at %v, want %v", text, got, want)
		}
	}
	if compared < 10_000 {
		t.Errorf("only %d texts were valid", compared)
	}
}

// outline prints a tree without its constants' values, or fails as parsing does.
func outline(text string) string {
	tree, err := syntax.Parse(text)
	if err != nil {
		return "error"
	}
	var out strings.Builder
	for i := range tree.Statements {
		statement := tree.Statements[i].Get("stmt")
		statement.EraseConstants()
		for n := range statement.All {
			fmt.Fprintln(&out, n.Field, n.Kind(), n.Text(), n.Len(), n.IsString(), n.IsInteger())
		}
	}
	return out.String()
}

func TestEqualShapesHaveEqualTrees(t *testing.T) {
	constants := []string{
		"1", "0", "007", "24", "53", "2147483647", "2147483648", "00000000001", "1.5", "1.", "99999999999999999999",
		"''", "'a'", "'a''b'", `'\'`, "'--'", "'/*'", "'$$'", "'a'\n'b'", "'!'", "'", "'a' --'\n'",
	}
	glue := slices.Concat(pieces, []string{"?", "?", "?", "?", "?", "?", ",", ",", "+", " from t", "::float(?)", " uescape ?", "interval "})
	random := rand.New(rand.NewPCG(3, 4)) //nolint:gosec // seeded, to be repeatable
	compared := 0
	for range 60_000 {
		texts := [2]string{"select ", "select "}
		for range 1 + random.IntN(5) {
			piece := glue[random.IntN(len(glue))]
			for i := range texts {
				texts[i] += strings.ReplaceAll(piece, "?", constants[random.IntN(len(constants))])
			}
		}
		first, ok := syntax.AppendShape(nil, texts[0])
		second, alsoOK := syntax.AppendShape(nil, texts[1])
		if !ok || !alsoOK || texts[0] == texts[1] || !slices.Equal(first, second) {
			continue
		}
		// Only text that parsed is cached. The server reports it if a constant in a later one is malformed.
		if a, b := outline(texts[0]), outline(texts[1]); a != "error" && b != "error" {
			if compared++; a != b {
				t.Fatalf("%q and %q share a shape:\n%s\n%s", texts[0], texts[1], a, b)
			}
		}
	}
	if compared < 500 {
		t.Errorf("only %d pairs were compared", compared)
	}
}

func TestParseStored(t *testing.T) {
	root, err := syntax.ParseStored(`({A :name :relid :names ("a\ \)" b) :value 4 [ 1 -2 ] :inner {B :relid 7} :none <>})`)
	a := root.Item(0)
	if err != nil || a.Str("name") != ":relid" || a.Get("relid") != nil || a.Get("names").Len() != 2 ||
		a.Get("value").Item(1).Text() != "-2" || a.Get("inner").Str("relid") != "7" {
		t.Errorf("%+v, %v", root, err)
	}
	for _, broken := range []string{"", "(", "{A", "{A :b", "{A b}", "{A :b 1 [", "{A} x", `{A :b \`} {
		if _, err := syntax.ParseStored(broken); err == nil {
			t.Errorf("%q was accepted", broken)
		}
	}
}
