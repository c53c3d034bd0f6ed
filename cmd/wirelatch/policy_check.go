package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wirelatch/wirelatch/internal/cli"
	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/internal/lint"
	"github.com/wirelatch/wirelatch/internal/plaintext"
	"github.com/wirelatch/wirelatch/internal/policyfile"
)

func policyCheckCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Report every error in the configuration, and warn of doubtful rules",
		Args:  cobra.NoArgs,
	}
	format := cmd.Flags().String("format", "text", "text, json, or github for annotations")
	asJSON := cmd.Flags().Bool("json", false, "the same as --format json")
	strict := cmd.Flags().Bool("strict", false, "fail on warnings too")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if *asJSON {
			*format = "json"
		}
		if !slices.Contains([]string{"text", "json", "github"}, *format) {
			return usagef("unknown format %q; use text, json or github", *format)
		}
		cfg, findings, failure := lint.Check(a.configPath())
		if failure == nil && *strict && len(findings) > 0 {
			failure = errors.New("with --strict, each warning must be mended, or accepted by a comment `# accept: CODE` above its block")
		}
		var text string
		switch {
		case *format == "json":
			text, err = cli.JSON(findings)
		case *format == "github":
			text = linesOf(findings, lint.Finding.Annotation)
			if cfg == nil { // the runner would read commands in the plain messages
				failure = errors.New("the configuration does not load")
			}
		case cfg != nil:
			text = linesOf(findings, lint.Finding.String) + fmt.Sprintf("%s is valid: %s.\n", a.configPath(), cli.Summary(cfg))
		}
		return errors.Join(err, show(cmd, text), failure)
	}
	return cmd
}

func linesOf[T any](items []T, line func(T) string) string {
	var text strings.Builder
	for _, item := range items {
		text.WriteString(line(item) + "\n")
	}
	return text.String()
}

func policyFmtCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "fmt",
		Short: "Put the configuration in the standard layout, and list the files that change",
		Args:  cobra.NoArgs,
	}
	check := cmd.Flags().Bool("check", false, "write nothing, and fail if a file would change")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		files, err := policyfile.Format(a.configPath())
		if err == nil && !*check {
			err = policyfile.Save(a.configPath(), files...)
		}
		if err != nil {
			return err
		}
		if *check && len(files) > 0 {
			err = fmt.Errorf("these are not in the standard layout; run `%s policy fmt`", a.program())
		}
		return errors.Join(show(cmd, linesOf(files, func(file config.File) string { return plaintext.Log(plaintext.Line(file.Path)) })), err)
	}
	return cmd
}
