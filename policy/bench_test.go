package policy_test

import (
	"fmt"
	"testing"

	"github.com/wirelatch/wirelatch/policy"
)

// manyRules has two broad rules, and the rest for a table each, all on one
// endpoint and all for reading.
func manyRules(count int) []string {
	rules := []string{
		`allow broad; on=loose; verbs=@read; targets=public/**; except=public/vault/**; require=x.yes && contains(["coder"], agent.name)`,
		"deny secrets; on=loose; targets=*/secrets/**",
	}
	for i := len(rules); i < count; i++ {
		verdict := []string{"allow", "hold", "deny"}[i%3]
		rules = append(rules, fmt.Sprintf("%s r%d; on=loose; verbs=read,write; targets=public/table_%d/**; when=x.n > 1", verdict, i, i))
	}
	return rules
}

func TestAllowingAllocatesNothing(t *testing.T) {
	set := compile(t, manyRules(1000)...)
	for _, a := range []*policy.Action{
		action("loose"),
		action("loose", "read public/table_3/**", "~read other/table"),
		action("loose", "read public/Table_999_With_A_Long_Name_In_Mixed_Case_É"),
	} {
		var d policy.Decision
		if allocations := testing.AllocsPerRun(100, func() { d = set.Decide(a) }); allocations != 0 || d.Verdict != policy.Allow {
			t.Errorf("%v: %v, with %v allocations", a.Effects, d.Verdict, allocations)
		}
	}
}

func TestEveryRuleOfALargePolicyCounts(t *testing.T) {
	const count = 2500
	set := compile(t, manyRules(count)...)
	for i := 2; i < count; i++ {
		want := fmt.Sprintf("%s by r%d", []string{"allow", "hold", "deny"}[i%3], i)
		if got := outcome(set.Decide(action("loose", fmt.Sprintf("write public/table_%d", i)))); got != want {
			t.Fatalf("%s, want %s", got, want)
		}
	}
}

func BenchmarkDecide(b *testing.B) {
	for _, count := range []int{10, 1000} {
		b.Run(fmt.Sprintf("rules=%d", count), func(b *testing.B) {
			set, a := compile(b, manyRules(count)...), action("loose", "read public/table_3/**")
			b.ReportAllocs()
			for b.Loop() {
				if set.Decide(a).Verdict != policy.Allow {
					b.Fatal("not allowed")
				}
			}
		})
	}
}
