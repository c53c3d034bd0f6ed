package argv

import "github.com/wirelatch/wirelatch/policy"

// A gitGrammar is what one git subcommand takes. In a list of flags, a name that
// ends in = needs a value, one in ? may have a value attached, and one in ~ takes
// the next word if there is one. -# stands for a count, as in -5.
//
// No flag here names a file, a program or a setting, and none asks a question.
type gitGrammar struct {
	name  string
	verb  policy.Verb
	flags string
}

const (
	// diffFormats choose what is printed about each file.
	diffFormats = ` -p -u --patch -s --no-patch --stat? --stat-width= --numstat --shortstat --dirstat? --summary --compact-summary
		--name-only --name-status --raw --patch-with-stat --check --binary --full-index -U? --unified= -W --function-context
		--word-diff? --word-diff-regex= --color-words? --color-moved? --inter-hunk-context= --no-prefix --src-prefix= --dst-prefix=
		--color? --no-color -z --exit-code --quiet --abbrev? --no-ext-diff --no-textconv `

	diffs = diffFormats + ` -S= -G= --pickaxe-regex --pickaxe-all -w -b --ignore-all-space --ignore-space-change --ignore-space-at-eol --ignore-cr-at-eol
		--ignore-blank-lines --minimal --patience --histogram --diff-algorithm= -M? --find-renames? --no-renames
		--diff-filter= -R `

	logFormats = ` --oneline --pretty? --format= --graph --decorate? --no-decorate --abbrev-commit --no-abbrev-commit --date=
		--relative-date --parents --source --left-right --no-notes `

	logs = diffs + logFormats + ` -# -n= --max-count= --skip= --since= --after= --until= --before= --author= --committer= --grep=
		--invert-grep --all-match -i --regexp-ignore-case -E --extended-regexp -F --fixed-strings -P --perl-regexp --all --branches?
		--tags? --remotes? --merges --no-merges --first-parent --reverse --topo-order --date-order --author-date-order --ancestry-path
		--full-history --simplify-by-decoration --cherry --cherry-pick --cherry-mark --left-only --right-only --boundary --no-walk?
		-m -c --cc `

	refLists = ` --contains~ --no-contains~ --merged~ --no-merged~ --points-at= --sort= --format= --color? --no-color -i --ignore-case `
	merges   = ` --ff --no-ff --ff-only --squash --commit --no-commit --no-edit --stat --no-stat -q --quiet -v --verbose --signoff
		--no-verify --no-gpg-sign --autostash --no-autostash --allow-unrelated-histories -X= --strategy-option= `
	steps   = ` --continue --skip --abort --quit `
	picks   = steps + ` -n --no-commit --no-edit -s --signoff -m= --mainline= -X= --strategy-option= --no-gpg-sign `
	fetches = ` -p --prune -t --tags --no-tags --depth= --deepen= --unshallow --no-recurse-submodules `
	quiet   = ` -q --quiet `
)

var gitGrammars = []gitGrammar{
	{"status", GitRead, `-s --short -b --branch --porcelain? --long -u? --untracked-files? --ignored? -z --show-stash --no-renames --renames
		--ahead-behind --no-ahead-behind`},
	{"diff", GitRead, diffs + `--cached --staged --merge-base --ours --theirs --base`},
	{"log", GitRead, logs + `--follow`},
	{"show", GitRead, diffs + logFormats + `-# -n= -m -c --cc --first-parent`},
	{"blame", GitRead, `-L= -w -M? -C? -e --show-email -s -l -t -f --show-name -n --show-number -p --porcelain --line-porcelain --date= --abbrev? --root`},
	{"grep", GitRead, quiet + `-# -e= -i --ignore-case -w --word-regexp -v --invert-match -n --line-number -l --files-with-matches --name-only -L
		--files-without-match -c --count -h -H -o --only-matching -E --extended-regexp -F --fixed-strings -P --perl-regexp -I -z -p
		--show-function -W --function-context -A= -B= -C= --after-context= --before-context= --context= -m= --max-count= --max-depth=
		--cached --heading --break --column --full-name --all-match --color? --no-color`},
	{"shortlog", GitRead, `-s --summary -n --numbered -e --email --all --no-merges --since= --after= --until= --before= --author=`},
	{"reflog show", GitRead, `-# -n= --max-count= --all --oneline --pretty? --format= --date= --no-decorate`},
	{"rev-list", GitRead, `-# -n= --max-count= --count --left-right --all --merges --no-merges --first-parent --reverse --max-parents= --parents
		--since= --until= --author= --oneline --abbrev-commit`},
	{"rev-parse", GitRead, quiet + `--verify --short? --abbrev-ref? --symbolic-full-name --show-toplevel --show-prefix --git-dir
		--is-inside-work-tree --is-bare-repository --is-shallow-repository`},
	{"merge-base", GitRead, `-a --all --is-ancestor --fork-point --octopus`},
	{"describe", GitRead, `--tags --all --always --long --abbrev? --exact-match --contains --match= --exclude= --first-parent --dirty?`},
	{"cherry", GitRead, `-v`},
	{"cat-file", GitRead, `-p -t -s -e`},
	{"ls-files", GitRead, `-c --cached -d --deleted -m --modified -o --others -i --ignored -s --stage -u --unmerged -t -z --exclude-standard
		--directory --no-empty-directory --error-unmatch --full-name --eol`},
	{"ls-tree", GitRead, `-r -d -t -l --long -z --name-only --full-tree --full-name --abbrev?`},
	{"check-ignore", GitRead, quiet + `-n --non-matching --no-index`},
	{"for-each-ref", GitRead, refLists + `--count=`},
	{"show-ref", GitRead, quiet + `--head --heads --tags --verify -d --dereference -s --hash?`},
	{"symbolic-ref", GitRead, quiet + `--short`},
	{"config", GitRead, `--get`},
	{"worktree list", GitRead, `--porcelain`},
	{"stash list", GitRead, `-# -n= --oneline --format= --date=`},
	{"stash show", GitRead, diffs},
	{"remote", GitRead, `-v --verbose`},
	{"remote get-url", GitRead, `--push --all`},
	{"submodule status", GitRead, ``},

	{"add", GitWrite, `-A --all -u --update -f --force -n --dry-run -v --verbose -N --intent-to-add --renormalize --chmod=`},
	{"rm", GitWrite, quiet + `-r -f --force --cached -n --dry-run --ignore-unmatch`},
	{"mv", GitWrite, `-f --force -n --dry-run -v --verbose`},
	{"commit", GitWrite, quiet + `-m= --message= -F= --file= -a --all --amend --no-edit --allow-empty --allow-empty-message -s --signoff --author=
		--date= --reset-author --fixup= --squash= -C= --reuse-message= --trailer= --cleanup= -n --no-verify --no-gpg-sign --dry-run`},
	{"switch", GitWrite, quiet + `-c= --create= -C= --force-create= -d --detach -f --force --discard-changes -t --track --no-track`},
	{"checkout", GitWrite, quiet + `-b= -B= --detach -f --force -t --track --no-track --ours --theirs`},
	{"restore", GitWrite, quiet + `-s= --source= -S --staged -W --worktree --ours --theirs`},
	{"reset", GitWrite, quiet + `--soft --mixed --hard --keep --merge`},
	{"clean", GitWrite, quiet + `-f --force -d -n --dry-run -x -X`},
	{"merge", GitWrite, merges + `-m= --message= --log? --continue --abort --quit`},
	{"rebase", GitWrite, quiet + steps + `--onto= --autostash --no-autostash -i --interactive --autosquash --no-autosquash --signoff --no-verify
		--no-gpg-sign -X= --strategy-option= -f --force-rebase`},
	{"cherry-pick", GitWrite, picks + `-x --ff --allow-empty --keep-redundant-commits`},
	{"revert", GitWrite, picks},
	{"branch", GitWrite, refLists + quiet + `-l --list -a --all -r --remotes -v --verbose --show-current -d --delete -D -m --move -M -c --copy -C
		-f --force -t --track --no-track -u= --set-upstream-to= --unset-upstream`},
	{"tag", GitWrite, refLists + `-l --list -n? -a --annotate -m= --message= -F= --file= -f --force -d --delete --no-sign`},
	{"stash push", GitWrite, quiet + `-m= --message= -u --include-untracked -k --keep-index --no-keep-index -S --staged`},
	{"stash pop", GitWrite, quiet + `--index`},
	{"stash apply", GitWrite, quiet + `--index`},
	{"stash drop", GitWrite, quiet},
	{"stash clear", GitWrite, ``},

	{"fetch", GitRemote, quiet + fetches + `--all -f --force -v --verbose --dry-run`},
	{"pull", GitRemote, merges + fetches + `-r --rebase --no-rebase`},
	{"push", GitRemote, quiet + `-u --set-upstream -f --force --force-with-lease? --force-if-includes -d --delete --tags --all --atomic -n --dry-run
		--porcelain -v --verbose --no-verify -o= --push-option=`},
	{"ls-remote", GitRemote, quiet + `-h --heads -t --tags --refs --symref --exit-code`},
	{"remote show", GitRemote, `-n`},
	{"remote add", GitRemote, ``},
	{"remote set-url", GitRemote, `--push`},
	{"remote rename", GitRemote, ``},
	{"remote remove", GitRemote, ``},
	{"remote prune", GitRemote, `-n --dry-run`},
	{"submodule update", GitRemote, quiet + `--init --recursive`},
}

// gitInstead says what to do in place of a subcommand that agents often try.
func gitInstead(name string) string {
	switch name {
	case "apply", "am":
		return "write the changed files with `wirelatch file write`"
	case "init", "clone", "worktree add", "submodule add":
		return "ask the owner to make the repository"
	case "format-patch", "whatchanged", "diff-tree":
		return "use log -p or show"
	case "submodule init", "submodule sync":
		return "use submodule update --init"
	case "stash save":
		return "use stash push -m MESSAGE"
	}
	return ""
}
