package web_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"testing"
)

var (
	zeros, ones, twos = strings.Repeat("0", 40), strings.Repeat("1", 40), strings.Repeat("2", 40)

	postFetch = line("POST /acme/shop.git/git-upload-pack", "Content-Type: application/x-git-upload-pack-request")
	postPush  = line("POST /acme/shop.git/git-receive-pack", "Content-Type: application/x-git-receive-pack-request")
)

func packets(lines ...string) (text string) {
	for _, line := range lines {
		text += fmt.Sprintf("%04x%s", len(line)+4, line)
	}
	return text + "0000"
}

func TestGitEffects(t *testing.T) {
	const main = "acme/shop/refs/heads/main"
	checkEffects(t, []effectCase{
		{line("GET /acme/shop.git/info/refs?service=git-upload-pack"), "fetch acme/shop/**"},
		{line("GET /acme/shop/.git/info/refs?service=git-receive-pack"), "fetch acme/shop/**"},
		{postFetch.with(packets("command=ls-refs\n")), "fetch acme/shop/**"},
		{postFetch.with(`{"not": "git"}`), "fetch acme/shop/**, post /acme/shop.git/git-upload-pack"},
		{line("POST /a/git-upload-pack", asJSON).with("0000"), "fetch a/**, post /a/git-upload-pack"},
		{line("GET /acme/shop.git/info/refs"), "(fetch acme/shop/**), get /acme/shop.git/info/refs"},
		{line("GET /acme/shop.git/objects/pack/p.pack"), "(fetch acme/shop/**), get /acme/shop.git/objects/pack/p.pack"},
		{line("GET /acme/shop/issues"), "get /acme/shop/issues"},

		{postPush.with("0000"), "fetch acme/shop/**"},
		{postPush.with(packets("shallow "+ones, zeros+" "+ones+" refs/heads/a/b\x00 report-status\n")), "push acme/shop/refs/heads/a/b"},
		{postPush.with(packets(zeros+" "+ones+" refs/heads/a\x00", ones+" "+zeros+" refs/heads/main")), "push acme/shop/refs/heads/a, push " + main + ", delete-ref " + main},
		{postPush.with(packets(ones + " " + twos + " refs/heads/main")), "push " + main + ", force-push " + main},
		{postPush.with(packets(ones + " " + twos + " refs/tags/v1")), "push acme/shop/refs/tags/v1, force-push acme/shop/refs/tags/v1"},
		{line("POST /acme/shop/GIT-RECEIVE-PACK/").with(packets(zeros + " " + ones + " refs/heads/main")), "push " + main + ", post /acme/shop/GIT-RECEIVE-PACK/"},

		{postPush.with(packets(zeros + " " + ones + " HEAD")), "!not a command"},
		{postPush.with(packets(zeros + " " + ones + " refs/heads/a/../main")), "!not a command"},
		{postPush.with(packets("push-cert\x00")), "!without --signed"},
		{postPush.with(packets(zeros + " " + ones + " refs" + strings.Repeat("/a", 300))), "!longer than"},
		{postPush.with("0001"), "!pkt-line"},
		{postPush.with("00ffshort"), "!unexpected EOF"},
		{line(postPush.lines[0], "Content-Encoding: gzip").with("0000"), "!Content-Encoding"},
	})
}

func TestGitFacts(t *testing.T) {
	push := postPush.with(packets(zeros+" "+ones+" refs/heads/a\x00 push-options") + packets("ci.skip"))
	checkFacts(t, []factCase{
		{`git.repository == "acme/shop" && git.ref == "refs/heads/a" && contains(git.push_options, "ci.skip")`, push, "true"},
		{`contains(git.push_options, "ci.skip")`, postFetch.with("0000"), "false"},
	})
}

// Git itself says which moves are fast-forwards, and makes their packs.
func TestFastForwardsAgreeWithGit(t *testing.T) {
	for _, tt := range []struct{ format, deltas string }{{"sha1", "--delta-base-offset"}, {"sha256", "--thin"}} {
		dir := t.TempDir()
		git := func(input string, args ...string) string {
			t.Helper()
			command := exec.CommandContext(t.Context(), "git", args...)
			command.Dir, command.Stdin, command.Env = dir, strings.NewReader(input), []string{"PATH=" + os.Getenv("PATH")}
			output, err := command.Output()
			if err != nil {
				t.Fatal(args, err)
			}
			return string(output)
		}
		git("", "init", "--bare", "--object-format="+tt.format)
		random := rand.New(rand.NewPCG(3, 4)) //nolint:gosec // seeded on purpose
		var script strings.Builder
		for i := range 40 {
			text := strings.Repeat("A long message, so that commits are stored as deltas. ", 20) + fmt.Sprint(i)
			fmt.Fprintf(&script, "commit refs/heads/b%02d\nmark :%d\ncommitter a <a@example.com> %d +0000\ndata %d\n%s\n", i, i+1, i+1, len(text), text)
			if i > 0 {
				fmt.Fprintf(&script, "from :%d\n", max(1, i-random.IntN(4)))
			}
			if i > 5 && i%4 == 0 {
				fmt.Fprintf(&script, "merge :%d\n", i-4)
			}
		}
		git(script.String(), "fast-import", "--quiet")
		ids := strings.Fields(git("", "for-each-ref", "--format=%(objectname)"))
		seen := map[bool]int{}
		for range 30 {
			old, tip := ids[random.IntN(25)], ids[15+random.IntN(25)]
			pack := git(tip+"\n^"+old+"\n", "pack-objects", "--revs", "--stdout", "--no-reuse-delta", tt.deltas)
			forced := git("", "rev-list", old, "^"+tip) != ""
			seen[forced]++
			commands := packets(old + " " + tip + " refs/heads/main")
			if got := describe(postPush.with(commands + pack).read(t).Action); strings.Contains(got, "force-push") != forced {
				t.Fatalf("%s..%s: %s, but git says forced = %v", old, tip, got, forced)
			}
			// No damage to the pack makes a forced push look like a fast-forward.
			for range 20 {
				damaged := []byte(pack)
				damaged[random.IntN(len(damaged))] ^= 1 << random.IntN(8)
				if got := describe(postPush.with(commands + string(damaged)).read(t).Action); forced && !strings.Contains(got, "force-push") {
					t.Fatalf("with a damaged pack: %s", got)
				}
			}
		}
		if seen[true] == 0 || seen[false] == 0 {
			t.Errorf("the moves were all of one kind: %v", seen)
		}
	}
}
