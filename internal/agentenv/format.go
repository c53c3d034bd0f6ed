package agentenv

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
)

// Formats are the ways to print an environment, by the name that --format takes.
// Only a shell can be told to unset a variable.
var Formats = map[string]func(*Environment) (string, error){
	"sh":      func(e *Environment) (string, error) { return e.Shell(), nil },
	"dotenv":  (*Environment).dotenv,
	"json":    (*Environment).json,
	PodFormat: (*Environment).kubernetes,
}

// PodFormat needs an environment that was made with [Options.Pod].
const PodFormat = "kubernetes"

// Shell returns commands for a POSIX shell to eval. Each ends in a semicolon,
// so they also work when an unquoted $(...) has joined the lines.
func (e *Environment) Shell() string {
	var text strings.Builder
	text.WriteString("unset")
	for _, name := range e.Unset {
		if shellName.MatchString(name) { // no shell can have set any other
			text.WriteString(" " + name)
		}
	}
	text.WriteString(";\n")
	for _, variable := range e.Set {
		fmt.Fprintf(&text, "export %s=%s;\n", ShellWord(variable.Name), ShellWord(variable.Value))
	}
	return text.String()
}

var (
	shellName  = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	bareWord   = regexp.MustCompile(`^[A-Za-z0-9_./:@,+-]+$`)
	bareDotenv = regexp.MustCompile(`^[A-Za-z0-9_./:@,+?&=%\[\]-]*$`)
)

// ShellWord returns text as one word that a shell takes literally.
func ShellWord(text string) string {
	if bareWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// dotenv quotes only where it must, because `docker run --env-file` keeps quotes.
func (e *Environment) dotenv() (string, error) {
	var text strings.Builder
	for _, variable := range e.Set {
		value := variable.Value
		if strings.ContainsAny(value, "'\\\r\n") {
			return "", fmt.Errorf("%s would hold a quote, backslash or line break, on which dotenv readers disagree; use --format json", variable.Name)
		}
		if !bareDotenv.MatchString(value) {
			value = "'" + value + "'"
		}
		fmt.Fprintf(&text, "%s=%s\n", variable.Name, value)
	}
	return text.String(), nil
}

func (e *Environment) json() (string, error) {
	object := map[string]string{}
	for _, variable := range e.Set {
		object[variable.Name] = variable.Value
	}
	text, err := json.MarshalIndent(object, "", "  ")
	return string(text) + "\n", err
}
