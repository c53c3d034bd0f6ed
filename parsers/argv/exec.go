package argv

import (
	"errors"
	"fmt"
	"path"
	"strings"
	"sync/atomic"

	"github.com/wirelatch/wirelatch/policy"
)

// Exec is the one verb of an exec endpoint.
const Exec policy.Verb = "exec"

// ExecVocabulary is what rules may say about an exec endpoint.
var ExecVocabulary = &policy.Vocabulary{
	Name:  "exec",
	Verbs: []policy.VerbSpec{{Verb: Exec, Class: policy.ByName, Syntax: execSyntax, Doc: "Start a program."}},
	Facts: execFactTable.Specs(),
}

var execSyntax = &policy.Syntax{
	Parse:  execParseTarget,
	Format: func(t policy.Target) string { return "/" + t.Join("/") },
}

func execParseTarget(pattern string) (globs []policy.Glob, _ error) {
	if !strings.HasPrefix(pattern, "/") && !strings.HasPrefix(pattern, "**/") {
		return nil, fmt.Errorf("a program is named by its whole path; write %q for one of that name in any folder", "**/"+path.Base(pattern))
	}
	for segment := range strings.SplitSeq(strings.TrimPrefix(pattern, "/"), "/") {
		if segment == "." || segment == ".." {
			return nil, fmt.Errorf("a real path has no . or ..; write %q", path.Clean(pattern))
		}
		glob, err := policy.ParseGlob(segment)
		if err != nil {
			return nil, err
		}
		globs = append(globs, glob)
	}
	return globs, nil
}

// An ExecCommand is one attempt to start a program.
type ExecCommand struct {
	// Programs are the file that was named, then each that it is handed to: a
	// script's interpreter, or what the dynamic loader is told to load.
	Programs []ExecProgram
	ExecSetting

	examined atomic.Bool
}

// JudgedByPaths reports whether all that has been asked of the command's action
// follows from its programs' paths, so that other arguments would fare the same.
func (c *ExecCommand) JudgedByPaths() bool { return !c.examined.Load() }

// An ExecProgram is a file, and the arguments that it gets.
type ExecProgram struct {
	Path   string   // with every link resolved
	Called string   // the absolute path that led to it
	Args   []string // the first is its own name
}

// An ExecSetting is where a command starts, and from what.
type ExecSetting struct {
	Dir, Home, Project string
	Parents            []string // real paths, nearest first
	Traced             bool
}

// Action returns the command's effects: one on each program's real path, and an
// implied one on each other name that it goes by, so that a deny on **/npm also
// stops the npm-cli.js that it links to. Text is left to the caller.
func (c *ExecCommand) Action() policy.Action {
	if len(c.Programs) == 0 {
		return policy.Action{Problem: errors.New("the command names no program")}
	}
	action := policy.Action{Params: c.params()}
	add := func(file string, args []string, implied bool) {
		action.Effects = append(action.Effects, policy.Effect{
			Verb: Exec, Target: execSyntax.Target(strings.Split(file[1:], "/")...), Implied: implied,
			Facts: &execFacts{name: path.Base(file), args: args, ExecSetting: &c.ExecSetting, examined: &c.examined},
		})
	}
	for _, p := range c.Programs {
		if !execIsFile(p.Path) || !execIsFile(p.Called) || len(p.Args) == 0 || !path.IsAbs(c.Dir) {
			return policy.Action{Problem: errors.New("a program needs a clean absolute path, a name and a working folder")}
		}
		add(p.Path, p.Args[1:], false)
		if p.Called != p.Path {
			add(p.Called, p.Args[1:], true)
		}
		if applet, args := p.applet(); applet != "" {
			if c.examined.Store(true); execIsFile(applet) && applet != p.Called {
				add(applet, args, true)
			}
		}
	}
	return action
}

func execIsFile(file string) bool { return len(file) > 1 && file[0] == '/' && file == path.Clean(file) }

// applet is the command that a program of many names, such as BusyBox, acts as.
func (p *ExecProgram) applet() (file string, args []string) {
	dir, own := path.Split(p.Path)
	if own != "busybox" && own != "toybox" && own != "coreutils" {
		return "", nil
	}
	name, args := strings.TrimPrefix(path.Base(p.Args[0]), "-"), p.Args[1:]
	for strings.HasPrefix(name, own) && len(args) > 0 {
		name, args = path.Base(strings.TrimPrefix(args[0], "--coreutils-prog=")), args[1:]
	}
	return dir + name, args
}

// Words are the command as a person would type it.
func (c *ExecCommand) Words() []string {
	if len(c.Programs) == 0 || len(c.Programs[0].Args) == 0 {
		return nil
	}
	return append([]string{c.Programs[0].Called}, c.Programs[0].Args[1:]...)
}

// params put the setting on the card and on record, for [ExecRecall] to read back.
func (s *ExecSetting) params() []string {
	params := append(make([]string, 0, 4+len(s.Parents)), "dir="+s.Dir, "project="+s.Project, "home="+s.Home)
	for _, parent := range s.Parents {
		params = append(params, "parent="+parent)
	}
	if s.Traced {
		params = append(params, "traced=true")
	}
	return params
}

// ExecRecall gives a recorded command's effects their facts again, from its text
// and parameters. It leaves alone those whose arguments are not in the text.
func ExecRecall(effects []policy.Effect, text string, params []string) {
	words, err := Split(text)
	if err != nil || len(words) == 0 || strings.Contains(text, execHidden) {
		return
	}
	setting := new(ExecSetting)
	for _, param := range params {
		switch name, value, _ := strings.Cut(param, "="); name {
		case "dir":
			setting.Dir = value
		case "project":
			setting.Project = value
		case "home":
			setting.Home = value
		case "parent":
			setting.Parents = append(setting.Parents, value)
		case "traced":
			setting.Traced = true
		}
	}
	for i := range effects {
		file := effects[i].Target.String()
		if i == 0 || i == 1 && effects[i].Implied && file == words[0] {
			effects[i].Facts = &execFacts{name: path.Base(file), args: words[1:], ExecSetting: setting}
		}
	}
}

// Where a command that is only written down is taken to run.
const (
	ExecExampleHome    = "/home/user"
	ExecExampleProject = ExecExampleHome + "/project"
)

// ExecExample reads a command without looking at any file. A bare name is taken
// to be in /usr/bin, and ~ is the home folder.
func ExecExample(line string) (*ExecCommand, error) {
	words, err := Split(line)
	if err != nil {
		return nil, err
	}
	if len(words) == 0 {
		return nil, errors.New("the command is empty")
	}
	for i, word := range words {
		if word == "~" || strings.HasPrefix(word, "~/") {
			words[i] = ExecExampleHome + word[1:]
		}
	}
	file := execAbsolute(ExecExampleProject, words[0])
	if !strings.Contains(words[0], "/") {
		file = path.Join("/usr/bin", words[0])
	}
	return &ExecCommand{
		Programs:    []ExecProgram{{Path: file, Called: file, Args: words}},
		ExecSetting: ExecSetting{Dir: ExecExampleProject, Project: ExecExampleProject, Home: ExecExampleHome},
	}, nil
}
