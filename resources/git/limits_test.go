package git_test

import "testing"

func TestLimitsOfOutputAndOfHiddenPaths(t *testing.T) {
	p := newRig(t, `deny "private" {
  endpoints = [endpoint.work]
  targets   = ["**/*.private"]
}`).repo(t, "seq 100000 >long; git add long; git commit -qm long")
	if text := p.ok("show HEAD:long", "\n80000\n"); len(text) > 513<<10 {
		t.Errorf("%d bytes came", len(text))
	}
	p.owner("touch $(seq -f %g.private 2001); echo more >>a.txt; git add .; git commit -qm many")
	p.refused("show", "too many of those files")
}
