package main

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wirelatch/wirelatch/agent/client"
	"github.com/wirelatch/wirelatch/internal/agentapi"
	"github.com/wirelatch/wirelatch/internal/cli"
	"github.com/wirelatch/wirelatch/internal/plaintext"
	"github.com/wirelatch/wirelatch/internal/policyfile"
	"github.com/wirelatch/wirelatch/resources/tool"
)

func toolCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "tool NAME [ARGS...]",
		Short:   "As an agent: run one of the owner's tools. As the operator: declare and try them",
		Example: "  echo '2^64' | wirelatch tool calc\n  wirelatch tool search -n TODO work/app",
	}
	takeToolCall(cmd, func(call agentapi.ToolCall) error { return runRemotely(cmd, (*client.Client).RunTool, call) })
	cmd.AddCommand(toolListCommand(a), toolInfoCommand(a), toolRegisterCommand(a), toolUpdateCommand(a), toolRemoveCommand(a), toolTestCommand(a))
	return cmd
}

// takeToolCall leaves all that follows the tool's name to the tool.
func takeToolCall(cmd *cobra.Command, run func(agentapi.ToolCall) error) {
	noInput := cmd.Flags().Bool("no-stdin", false, "do not wait for standard input")
	cmd.Flags().SetInterspersed(false)
	cmd.Args = cobra.MinimumNArgs(1)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		call := agentapi.ToolCall{Tool: args[0], Args: args[1:]}
		if !*noInput && !onTerminal() {
			if call.Stdin, err = cli.ReadInput(cmd.InOrStdin()); err != nil {
				return err
			}
		}
		return run(call)
	}
}

// tools are those that the agent may use, or outside an agent's environment all that are declared.
func (a *app) tools(cmd *cobra.Command) (tools []agentapi.Tool, err error) {
	if os.Getenv("WIRELATCH_TOKEN") != "" && a.configFlag == "" {
		err = asAgent(cmd, func(ctx context.Context, c *client.Client) (err error) {
			tools, err = c.Tools(ctx)
			return err
		})
		return tools, err
	}
	cfg, err := a.load()
	if err != nil {
		return nil, err
	}
	tools = []agentapi.Tool{}
	for _, name := range slices.Sorted(maps.Keys(cfg.Endpoints)) {
		if cfg.Endpoints[name].Tool != nil {
			tools = append(tools, tool.Describe(cfg.Endpoints[name]))
		}
	}
	return tools, nil
}

func (a *app) tool(cmd *cobra.Command, name string) (agentapi.Tool, error) {
	tools, err := a.tools(cmd)
	if err != nil {
		return agentapi.Tool{}, err
	}
	return cli.FindTool(tools, name)
}

func toolListCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the tools; for an agent, only those that it may use", Args: cobra.NoArgs}
	return listing(cmd, func([]string) ([]agentapi.Tool, error) { return a.tools(cmd) }, cli.ToolList)
}

func toolInfoCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "info NAME", Short: "Say what a tool is for, and what it takes", Args: cobra.ExactArgs(1)}
	return listing(cmd, func(args []string) (agentapi.Tool, error) { return a.tool(cmd, args[0]) }, cli.ToolInfo)
}

func readToolChange(cmd *cobra.Command, args []string) (change policyfile.ToolChange, _ error) {
	if dashes := cmd.ArgsLenAtDash(); dashes >= 0 {
		args, change.Command = args[:dashes], args[dashes:]
	}
	if len(args) == 0 || strings.Contains(args[0], "=") {
		return change, usagef("give the tool's name first")
	}
	change.Name = args[0]
	for _, word := range args[1:] {
		name, value, ok := strings.Cut(word, "=")
		if !ok {
			return change, usagef("after the name, write each attribute as NAME=VALUE, and the command after --")
		}
		change.Settings = append(change.Settings, policyfile.Setting{Name: name, Value: value})
	}
	return change, nil
}

func toolRegisterCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "register NAME [ATTRIBUTE=VALUE...] -- PROGRAM [ARGS...]",
		Short: "Add a tool to the configuration",
		Example: `  wirelatch tool register calc 'read_only=*' -- bc -l
  wirelatch tool register search 'description=Search the code' reads=work flags=-n,-i,-l -- grep -r`,
		RunE: func(cmd *cobra.Command, args []string) error {
			change, err := readToolChange(cmd, args)
			if err != nil {
				return err
			}
			block, grantable, err := policyfile.RegisterTool(a.configPath(), change)
			if err != nil {
				return err
			}
			next := fmt.Sprintf("%s config add allow use-%s endpoints=%[2]s verbs=inspect,run", a.program(), change.Name)
			if grantable {
				next = a.program() + " grant AGENT --tool " + change.Name
			} else if cfg, err := a.load(); err == nil && cfg.Backend != nil {
				next = fmt.Sprintf("where the gateway runs, wirelatch tool register %s backend=%s", change.Name, cfg.Backend.Name)
			}
			return show(cmd, plaintext.Block(fmt.Sprintf("Added to %s:\n%sTo let an agent use it: %s\n", block.At, block.Text, next)))
		},
	}
}

func toolUpdateCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "update NAME [ATTRIBUTE=VALUE...] [-- PROGRAM [ARGS...]]",
		Short:   "Change a tool; an empty value removes an attribute",
		Example: "  wirelatch tool update search timeout=2m flags=",
		Args:    cobra.MinimumNArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			change, err := readToolChange(cmd, args)
			if err != nil {
				return err
			}
			block, err := policyfile.UpdateTool(a.configPath(), change)
			if err != nil {
				return err
			}
			return show(cmd, plaintext.Block("Changed at "+block.At+":\n"+block.Text))
		},
	}
}

func toolRemoveCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "remove NAME",
		Short: "Take a tool out of the configuration",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			block, err := policyfile.RemoveTool(a.configPath(), args[0])
			if err != nil {
				return err
			}
			return show(cmd, plaintext.Block("Removed from "+block.At+":\n"+block.Text))
		},
	}
}

func toolTestCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "test NAME [ARGS...]", Short: "Run a tool here, in its sandbox, with no gateway and no rules"}
	takeToolCall(cmd, func(call agentapi.ToolCall) error {
		cfg, err := a.load()
		if err != nil {
			return err
		}
		output, err := tool.Try(untilStopped(cmd), cfg, call)
		if err != nil {
			return err
		}
		return endLike(cmd, output)
	})
	return cmd
}
