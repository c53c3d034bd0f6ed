package policydiff

import (
	"errors"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/wirelatch/wirelatch/internal/config"
)

func TestTheExampleShowsItsRealDiff(t *testing.T) {
	t.Chdir("../../examples/policy-repo")
	readme, err := os.ReadFile("README.md")
	text, errToo := os.ReadFile("wirelatch.hcl")
	edit := regexp.MustCompile(`(?m)^-(.*)\n\+(.*)$`).FindStringSubmatch(string(readme))
	if err := errors.Join(err, errToo); err != nil || edit == nil {
		t.Fatal("no edit to make:", err)
	}
	before, err := parse([]config.File{{Path: "wirelatch.hcl", Text: string(text)}}, ".")
	after, errToo := parse([]config.File{{Path: "wirelatch.hcl", Text: strings.Replace(string(text), edit[1], edit[2], 1)}}, ".")
	if err := errors.Join(err, errToo); err != nil {
		t.Fatal(err)
	}
	if got := Compare(before, after).Markdown(); !strings.Contains(string(readme), "does:\n\n"+got+"\nSee ") {
		t.Errorf("the README does not show\n%s", got)
	}
}
