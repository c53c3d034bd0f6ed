package argv_test

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/wirelatch/wirelatch/parsers/argv"
	"github.com/wirelatch/wirelatch/policy"
)

func execExample(t *testing.T, line string) *argv.ExecCommand {
	t.Helper()
	command, err := argv.ExecExample(line)
	if err != nil {
		t.Fatal(err)
	}
	return command
}

func TestExecFacts(t *testing.T) {
	for _, tt := range []struct{ line, fact, want string }{
		{"rm -rf --force=yes -r x -- -i", "exec.flags", "-rf -r -f --force"},
		{"rm a -r - -- -i", "exec.operands", "a - -i"},
		{"rm -r ../x/ '' /y//z", "exec.paths", "/home/user/x /y/z"},
		{"rm / /usr //etc/.", "exec.places", "system"},
		{"rm ~ /home .. a/../..", "exec.places", "home"},
		{"rm . ~/project/", "exec.places", "project"},
		{"rm a ~/project/b", "exec.places", "inside"},
		{"rm /tmp/a /var/tmp/b", "exec.places", "temp"},
		{"rm ~/project2 /home/username /etc/ssh /tmp/../srv/x", "exec.places", "outside"},
	} {
		got, err := execExample(t, tt.line).Action().Effects[0].Facts.Fact(tt.fact)
		if err != nil || !got.Equal(policy.Strings(strings.Fields(tt.want))) {
			t.Errorf("%s of %s is %v (%v), want %s", tt.fact, tt.line, got, err, tt.want)
		}
	}
}

func TestExecInHomeHasNothingInside(t *testing.T) {
	command := execExample(t, "rm -r ~/Documents")
	command.Project = command.Home
	if got, _ := command.Action().Effects[0].Facts.Fact("exec.places"); !got.Equal(policy.Strings([]string{"outside"})) {
		t.Errorf("got %v", got)
	}
}

func TestExecRecallGivesTheSameFacts(t *testing.T) {
	command := execExample(t, `rm -r "it's here" ~`)
	command.Parents, command.Traced, command.Programs[0].Path = []string{"/usr/bin/make", "/a=b"}, true, "/opt/remove"
	live := command.Action()
	recalled := slices.Clone(live.Effects)
	recalled[0].Facts, recalled[1].Facts = nil, nil
	argv.ExecRecall(recalled, argv.Quote(command.Words()), live.Params)
	for i, effect := range live.Effects {
		for _, fact := range argv.ExecVocabulary.Facts {
			want, _ := effect.Facts.Fact(fact.Name)
			if got, err := recalled[i].Facts.Fact(fact.Name); err != nil || !got.Equal(want) {
				t.Errorf("%s of %v is %v (%v), want %v", fact.Name, effect, got, err, want)
			}
		}
	}
}

func TestSplitUndoesQuote(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		words := rapid.SliceOfN(rapid.StringOf(rapid.RuneFrom([]rune("a/ '\"\\$`\n\t;*~é"))), 1, 5).Draw(t, "words")
		if got, err := argv.Split(argv.Quote(words)); err != nil || !slices.Equal(got, words) {
			t.Errorf("got %q, %v", got, err)
		}
	})
	for _, line := range []string{"a | b", "a; b", `a "$HOME"`, "a 'b", "a > b", "a\nb"} {
		if words, err := argv.Split(line); err == nil {
			t.Errorf("%q was read as %q", line, words)
		}
	}
}

func TestMask(t *testing.T) {
	// Each S is a secret. Nothing else may change.
	for _, line := range []string{
		"tool --password S --api-key=S --db-token S next", "env PGPASSWORD=S AWS_SECRET_ACCESS_KEY=S PATH=/bin psql", "psql postgres://app:S@db/shop",
		"curl -H 'Authorization: Bearer S' -H 'X-Api-Key: S' -u me:S 'https://a:8443/?access_token=S&page=2'", `curl -d '{"password": "S"}'`,
		"mysql -pS shop", "docker login -p S", "redis-cli -a S", "npm config set //host/:_authToken S", "sh -c 'TOKEN=S make; tool --token S && curl -u me:S x'",
		"mkdir -p secret token", "docker run -u 1000:1000 -p 80:80 app", "tool --password-file key.txt --token --verbose", "gh auth status",
		"sh -c 'password=$(reboot); token=S;reboot'", "git commit --author me", "rm -r my_token src token=/../../a -- --token /b",
	} {
		standIn := func(with string) []string {
			words, err := argv.Split(line)
			if err != nil {
				t.Fatal(err)
			}
			for i, word := range words {
				if !strings.HasPrefix(word, "PG") && !strings.HasPrefix(word, "AWS") {
					words[i] = strings.ReplaceAll(word, "S", with)
				} else {
					words[i] = strings.Replace(word, "=S", "="+with, 1)
				}
			}
			return words
		}
		if got, want := argv.Mask(standIn("hunter-2")), standIn("[redacted]"); !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if got := argv.Mask([]string{"tool", "ghp_" + strings.Repeat("a", 36), "eyJa.eyJb.c"}); got[1] != "[redacted]" || got[2] != "[redacted]" {
		t.Errorf("got %q", got)
	}
}
