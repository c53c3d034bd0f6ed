package policyfile

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/internal/plaintext"
	"github.com/wirelatch/wirelatch/policy"
)

// A form asks one question on each line.
type form struct {
	root    string
	answers *bufio.Reader
	out     io.Writer
}

// Ask lets a person add, show and remove blocks until they quit or the input ends.
func Ask(root string, in io.Reader, out io.Writer) error {
	if _, err := open(root); err != nil {
		return err
	}
	f := &form{root, bufio.NewReader(in), out}
	steps := map[string]func() error{"add": f.add, "show": f.show, "remove": f.remove, "quit": func() error { return io.EOF }}
	for {
		step, err := f.choose("What next", []string{"add", "show", "remove", "quit"})
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if err == nil {
			err = steps[step]()
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			f.say("%v\n", err)
		}
	}
}

func (f *form) say(format string, args ...any) {
	_, _ = io.WriteString(f.out, plaintext.Block(fmt.Sprintf(format, args...))) // a lost terminal ends the next read
}

func (f *form) ask(question string) (string, error) {
	f.say("%s: ", question)
	line, err := f.answers.ReadString('\n')
	return strings.TrimSpace(line), err
}

func (f *form) choose(question string, options []string) (string, error) {
	for {
		answer, err := f.ask(question + " (" + strings.Join(options, ", ") + ")")
		if answer = strings.ToLower(answer); err != nil || slices.Contains(options, answer) {
			return answer, err
		}
		f.say("That is not one of them; %s\n", policy.Suggest(answer, options))
	}
}

func (f *form) confirm(question string) error {
	answer, err := f.ask(question + " [y/N]")
	if err == nil && !slices.Contains([]string{"y", "yes"}, strings.ToLower(answer)) {
		err = errors.New("nothing was changed")
	}
	return err
}

func (f *form) show() error {
	blocks, err := Show(f.root, "", "")
	f.say("%s", Listing(blocks, false))
	return err
}

func (f *form) remove() error {
	types, _ := choices("")
	typ, err := f.choose("Type", types)
	if err != nil {
		return err
	}
	name, err := f.name()
	if err != nil {
		return err
	}
	blocks, err := Show(f.root, typ, name)
	if err != nil {
		return err
	}
	f.say("%s", Listing(blocks, true))
	if err = f.confirm("Remove this?"); err == nil {
		_, err = Remove(f.root, typ, name)
	}
	if err == nil {
		f.say("Removed.\n")
	}
	return err
}

func (f *form) name() (name string, err error) {
	for name == "" && err == nil {
		name, err = f.ask("Name")
	}
	return name, err
}

func (f *form) spec() (*config.BlockSpec, error) {
	types, _ := choices("")
	typ, err := f.choose("Type", types)
	var kind string
	if _, kinds := choices(typ); err == nil && kinds != nil {
		kind, err = f.choose("Kind", kinds)
	}
	if err != nil {
		return nil, err
	}
	return findSpec(typ, kind)
}

// add asks again after a refusal, with the answers so far as the defaults.
func (f *form) add() error {
	spec, err := f.spec()
	if err != nil {
		return err
	}
	name, err := f.name()
	if err != nil {
		return err
	}
	f.say("Enter skips an attribute, - clears it, and . skips the rest. Lists take commas.\n")
	values := map[string]string{}
	for {
		block, err := f.fill(spec, name, values)
		if err == nil {
			f.say("\n%s\n", block)
			err = f.confirm("Add this?")
		}
		if err != nil {
			return err
		}
		path, err := Add(f.root, "", block)
		if err == nil {
			f.say("Added to %s.\n", path)
			return nil
		}
		f.say("%v\n", err)
		if err := f.confirm("Correct it?"); err != nil {
			return err
		}
	}
}

func (f *form) fill(spec *config.BlockSpec, name string, values map[string]string) (string, error) {
	var (
		settings []Setting
		rest     bool
		err      error
	)
	for _, attribute := range spec.Attributes {
		if !rest {
			if rest, err = f.attribute(attribute, values); err != nil {
				return "", err
			}
		}
		if value := values[attribute.Name]; value != "" {
			settings = append(settings, Setting{attribute.Name, value})
		}
	}
	return render(spec, name, settings)
}

// attribute asks for one value, and reports whether to skip the rest.
func (f *form) attribute(attribute *config.AttributeSpec, values map[string]string) (rest bool, _ error) {
	hint := attribute.Value()
	switch {
	case attribute.Form == config.FormSecret:
		hint = `where it is kept, as env("NAME") or file("PATH")`
	case attribute.Default != "":
		hint += ", default " + attribute.Default
	}
	if attribute.Example != "" {
		hint += ", required"
	}
	if earlier := values[attribute.Name]; earlier != "" {
		hint += "; now " + earlier
	}
	for {
		answer, err := f.ask("  " + attribute.Name + " (" + hint + ")")
		if answer == "-" {
			delete(values, attribute.Name)
		}
		if err != nil || answer == "" || answer == "-" || answer == "." {
			return answer == ".", err
		}
		if _, err = tokensFor(attribute, answer); err == nil {
			values[attribute.Name] = answer
			return false, nil
		}
		f.say("  %v\n", err)
	}
}
