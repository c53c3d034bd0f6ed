package policyfile_test

import (
	"strings"
	"testing"

	"github.com/wirelatch/wirelatch/internal/policyfile"
)

func TestAttributesThatDependOnOthersCanBeGiven(t *testing.T) {
	for _, words := range []string{
		"allow granted granted=true approvers=desk",
		"allow reads budget_actions=10 over_budget=hold quorum=2 timeout=1m",
		`approver slack desk signing_secret=env("SECRET") listen=127.0.0.1:6491`,
	} {
		if _, err := policyfile.NewBlock(strings.Fields(words)); err != nil {
			t.Errorf("%s: %v", words, err)
		}
	}
}
