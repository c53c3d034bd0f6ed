package main

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wirelatch/wirelatch/agent/client"
	"github.com/wirelatch/wirelatch/agent/hook"
	"github.com/wirelatch/wirelatch/agent/setup"
	"github.com/wirelatch/wirelatch/agent/skills"
	"github.com/wirelatch/wirelatch/internal/plaintext"
)

func setupCommand(*app) *cobra.Command {
	var options setup.Options
	cmd := &cobra.Command{
		Use:   "setup [HOST...]",
		Short: "Add the MCP server and the skills to Claude Code, Claude Desktop, OpenClaw, Codex and Cursor",
		Long: "Add the MCP server and the skills to each host that is installed, or to those named: claude-code,\n" +
			"claude-desktop, openclaw, codex, cursor. Their other settings stay as they are.",
		Example: "  (eval \"$(wirelatch env agent)\"; wirelatch setup)",
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			options.Hosts = args
			if options.Home, err = os.UserHomeDir(); err != nil {
				return err
			}
			// A package manager's link outlasts the version that it leads to.
			if options.Program, err = exec.LookPath(os.Args[0]); err != nil {
				return err
			}
			if options.Program, err = filepath.Abs(options.Program); err != nil {
				return err
			}
			if c, err := client.FromEnvironment(); err != nil {
				cmd.PrintErrln("No login or skills are saved, as WIRELATCH_URL is not set. Start each host with the variables that `wirelatch env` prints, or run this again with them.")
			} else if err := options.Learn(cmd.Context(), c); err != nil {
				return err
			}
			report, err := setup.Run(options)
			return errors.Join(show(cmd, report), err)
		},
	}
	cmd.Flags().BoolVar(&options.Hook, "hook", false, "also have Claude Code and OpenClaw ask the gateway before local writes and commands")
	cmd.Flags().BoolVar(&options.DryRun, "dry-run", false, "only say which files would change")
	return cmd
}

func skillsCommand(*app) *cobra.Command {
	cmd := &cobra.Command{Use: "skills", Short: "Write SKILL.md pages from what the agent may do", Args: cobra.NoArgs}
	connect, dir := loginFlag(cmd), cmd.Flags().String("dir", ".claude/skills", "the `folder` of skills")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		c, err := connect()
		if err != nil {
			return err
		}
		outline, err := c.Outline(cmd.Context())
		if err != nil {
			return err
		}
		pages, err := skills.Pages(cmd.Context(), c, outline)
		if err != nil {
			return err
		}
		changed, err := skills.Write(*dir, pages, false)
		if changed == nil {
			if err == nil {
				err = show(cmd, "The skills in "+*dir+" are up to date.\n")
			}
			return err
		}
		return errors.Join(show(cmd, "Updated "+strings.Join(changed, "\nUpdated ")+"\n"), err)
	}
	return cmd
}

func hookCommand(*app) *cobra.Command {
	cmd := &cobra.Command{
		Use: "hook [claude-code|openclaw]", Short: "Judge a host's tool call, from stdin; exit status 2 blocks it",
		Args: cobra.MatchAll(cobra.MaximumNArgs(1), cobra.OnlyValidArgs), ValidArgs: []string{hook.ClaudeCode, hook.OpenClaw},
	}
	connect, wait := loginFlag(cmd), cmd.Flags().Duration("wait", hook.DefaultWait, "how long to wait for an answer; keep it under the host's timeout")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, cancel := context.WithTimeout(untilStopped(cmd), *wait)
		defer cancel()
		if err := hook.Judge(ctx, append(args, hook.ClaudeCode)[0], cmd.InOrStdin(), connect); err != nil {
			cmd.PrintErrln("This call is blocked: " + plaintext.Line(err.Error()))
			os.Exit(2) // Claude Code takes any other status as leave to go on
		}
		return nil
	}
	return cmd
}
