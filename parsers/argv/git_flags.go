package argv

import (
	"fmt"
	"slices"
	"strings"

	"github.com/wirelatch/wirelatch/policy"
)

// A GitFlag is one flag, under the name that it was given by. A count such as
// -5 has the name -#.
type GitFlag struct {
	Name, Value string
	HasValue    bool
}

func (f GitFlag) in(names string) bool { return isWordOf(f.Name, names) }

// String joins the value to the name, so that git cannot take it for anything else.
func (f GitFlag) String() string {
	switch {
	case f.Name == "-#":
		return "-" + f.Value
	case f.HasValue && strings.HasPrefix(f.Name, "--"):
		return f.Name + "=" + f.Value
	}
	return f.Name + f.Value
}

// GitFlags are in the order given. Their methods take names with spaces between.
type GitFlags []GitFlag

// Has reports whether any of the flags was given.
func (flags GitFlags) Has(names string) bool {
	return slices.ContainsFunc(flags, func(f GitFlag) bool { return f.in(names) })
}

// Value returns that of the last of the flags, or "".
func (flags GitFlags) Value(names string) (value string) {
	for _, flag := range flags.Only(names) {
		value = flag.Value
	}
	return value
}

// Only returns the flags that have one of the names.
func (flags GitFlags) Only(names string) GitFlags {
	return slices.DeleteFunc(slices.Clone(flags), func(f GitFlag) bool { return !f.in(names) })
}

// Without returns the flags that have none of the names.
func (flags GitFlags) Without(names string) GitFlags {
	return slices.DeleteFunc(slices.Clone(flags), func(f GitFlag) bool { return f.in(names) })
}

// Words returns one argument for each flag.
func (flags GitFlags) Words() (words []string) {
	for _, flag := range flags {
		words = append(words, flag.String())
	}
	return words
}

// read sorts the arguments into flags, operands and paths.
func (c *GitCommand) read(allowed, args []string) (err error) {
	for len(args) > 0 && err == nil {
		arg := args[0]
		switch args = args[1:]; {
		case arg == "--":
			c.Dashes, c.Paths = true, args
			return nil
		case arg == "-" || !strings.HasPrefix(arg, "-"):
			c.Operands = append(c.Operands, arg)
		case strings.HasPrefix(arg, "--"):
			name, value, hasValue := strings.Cut(arg, "=")
			args, err = c.readFlag(allowed, GitFlag{name, value, hasValue}, args)
		case strings.Trim(arg[1:], "0123456789") == "" && slices.Contains(allowed, "-#"):
			c.Flags = append(c.Flags, GitFlag{"-#", arg[1:], true})
		default:
			args, err = c.readLetters(allowed, arg[1:], args)
		}
	}
	return err
}

// readLetters reads short flags that are run together, as in -am.
func (c *GitCommand) readLetters(allowed []string, letters string, args []string) (_ []string, err error) {
	for letters != "" && err == nil {
		flag := GitFlag{Name: "-" + letters[:1]}
		if letters = letters[1:]; !slices.Contains(allowed, flag.Name) {
			flag.Value, flag.HasValue, letters = letters, letters != "", ""
		}
		args, err = c.readFlag(allowed, flag, args)
	}
	return args, err
}

func (c *GitCommand) readFlag(allowed []string, flag GitFlag, args []string) ([]string, error) {
	spelled := func(mark string) bool {
		return !strings.ContainsAny(flag.Name, "=?~#") && slices.Contains(allowed, flag.Name+mark)
	}
	switch {
	case spelled("") && flag.HasValue:
		return nil, fmt.Errorf("%s takes no value; remove it", flag.Name)
	case spelled(""), spelled("?"):
	case spelled("=") || spelled("~"):
		if !flag.HasValue && len(args) > 0 {
			flag.Value, args = args[0], args[1:]
		} else if !flag.HasValue && spelled("~") {
			flag.Value = "HEAD"
		} else if !flag.HasValue {
			return nil, fmt.Errorf("%s needs a value", flag.Name)
		}
		if flag.HasValue = true; flag.Value == "" && !strings.HasPrefix(flag.Name, "--") {
			return nil, fmt.Errorf("%s needs a value that is not empty", flag.Name)
		}
	default:
		names := make([]string, len(allowed))
		for i, name := range allowed {
			names[i] = strings.TrimRight(name, "=?~")
		}
		if len(names) == 0 {
			return nil, fmt.Errorf("git %s takes no flags here; leave out %.40q", c.Name, flag.Name)
		}
		return nil, fmt.Errorf("%.40q is not allowed with git %s; leave it out; %s", flag.Name, c.Name, policy.Suggest(flag.Name, names))
	}
	// Given twice, -f makes clean remove whole repositories.
	if !flag.in("-f --force") || !c.Flags.Has("-f --force") {
		c.Flags = append(c.Flags, flag)
	}
	return args, nil
}
