package main

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/wirelatch/wirelatch/agent/client"
	"github.com/wirelatch/wirelatch/internal/agentapi"
	"github.com/wirelatch/wirelatch/internal/cli"
	"github.com/wirelatch/wirelatch/internal/plaintext"
)

// asAgent makes calls with the agent's own environment, and says when one is held.
func asAgent(cmd *cobra.Command, calls func(context.Context, *client.Client) error) error {
	c, err := client.FromEnvironment()
	if err != nil {
		return err
	}
	return calls(client.OnHold(cmd.Context(), func(id string) { cmd.PrintErrf("Waiting for a person to answer hold %s.\n", plaintext.Line(id)) }), c)
}

// passOn shows the owner's note, if a reply has one.
func passOn(cmd *cobra.Command, receipt agentapi.Receipt) {
	if receipt.Note != "" {
		cmd.PrintErrln("A note from your owner: " + plaintext.Line(receipt.Note))
	}
}

// showJSON writes a reply as it came.
func showJSON[T any](cmd *cobra.Command, reply T) error {
	text, err := cli.JSON(reply)
	return errors.Join(err, show(cmd, text))
}

func fileCommand(*app) *cobra.Command {
	return group("file", "As an agent: read and write files, named ENDPOINT/path", fileCatCommand(), fileListCommand(), fileStatCommand(), fileGlobCommand(), fileWriteCommand())
}

func fileCatCommand() *cobra.Command {
	var read agentapi.FileRead
	cmd := &cobra.Command{Use: "cat ENDPOINT/PATH", Short: "Print a file", Args: cobra.ExactArgs(1)}
	cmd.Flags().Int64Var(&read.Offset, "offset", 0, "skip this many `bytes`")
	cmd.Flags().Int64Var(&read.Length, "length", 0, "print no more than this many `bytes`")
	asJSON := cmd.Flags().Bool("json", false, "print one reply, of up to 512 KiB, as JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		read.Path = args[0]
		return asAgent(cmd, func(ctx context.Context, c *client.Client) error {
			if *asJSON {
				content, err := c.ReadFile(ctx, read)
				if err != nil {
					return err
				}
				return showJSON(cmd, content)
			}
			return c.ReadWhole(ctx, read, func(part agentapi.FileContent) error {
				if passOn(cmd, part.Receipt); part.Redacted {
					cmd.PrintErrln("A secret in this file is masked.")
				}
				_, err := cmd.OutOrStdout().Write(part.Content)
				return err
			})
		})
	}
	return cmd
}

func fileStatCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "stat ENDPOINT/PATH", Short: "Print the type, permissions, size and time of a file or folder", Args: cobra.ExactArgs(1)}
	return listing(cmd, func(args []string) (info agentapi.FileInfo, err error) {
		err = asAgent(cmd, func(ctx context.Context, c *client.Client) (err error) {
			info, err = c.StatFile(ctx, agentapi.FileStat{Path: args[0]})
			passOn(cmd, info.Receipt)
			return err
		})
		return info, err
	}, func(info agentapi.FileInfo) string { return cli.FileLine(info.FileEntry, true) })
}

func fileListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "ls ENDPOINT[/PATH]", Short: "List what the policy shows of a folder", Args: cobra.ExactArgs(1)}
	depth := cmd.Flags().Int("depth", 1, "how many `levels` to list")
	return entryListing(cmd, func(ctx context.Context, c *client.Client, path, after string) (agentapi.FileEntries, error) {
		return c.ListFiles(ctx, agentapi.FileList{Path: path, Depth: *depth, After: after})
	})
}

func fileGlobCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "glob ENDPOINT/PATTERN", Short: "List what matches a pattern", Example: "  wirelatch file glob 'work/app/**/*.go'", Args: cobra.ExactArgs(1)}
	return entryListing(cmd, func(ctx context.Context, c *client.Client, pattern, after string) (agentapi.FileEntries, error) {
		return c.GlobFiles(ctx, agentapi.FileGlob{Pattern: pattern, After: after})
	})
}

// entryListing makes cmd print every page as it comes.
func entryListing(cmd *cobra.Command, page func(ctx context.Context, c *client.Client, argument, after string) (agentapi.FileEntries, error)) *cobra.Command {
	var printer cli.EntryPrinter
	cmd.Flags().BoolVarP(&printer.Long, "long", "l", false, "also print types, permissions, sizes and times")
	cmd.Flags().BoolVar(&printer.JSON, "json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return asAgent(cmd, func(ctx context.Context, c *client.Client) (err error) {
			for found := (agentapi.FileEntries{Truncated: true}); found.Truncated && err == nil; {
				if found, err = page(ctx, c, args[0], found.Next); err == nil {
					passOn(cmd, found.Receipt)
					err = printer.Print(cmd.OutOrStdout(), found)
				}
			}
			return err
		})
	}
	return cmd
}

func fileWriteCommand() *cobra.Command {
	var write agentapi.FileWrite
	cmd := &cobra.Command{
		Use:     "write ENDPOINT/PATH",
		Short:   "Write standard input to a file: all of it, or none",
		Example: "  wirelatch file write work/app/main.go < main.go\n  echo done | wirelatch file write work/notes.txt --append",
		Args:    cobra.ExactArgs(1),
	}
	appends := cmd.Flags().Bool("append", false, "add to the end of the file")
	creates := cmd.Flags().Bool("create", false, "fail if the file exists")
	cmd.Flags().StringVar(&write.IfSHA256, "if-sha256", "", "fail unless the file's content has this `digest`")
	return listing(cmd, func(args []string) (written agentapi.FileWritten, err error) {
		switch write.Path = args[0]; {
		case *appends && *creates:
			return written, usagef("give --append or --create, not both")
		case *appends:
			write.Mode = agentapi.Append
		case *creates:
			write.Mode = agentapi.Create
		}
		if write.Mode == "" && hasNoInput() {
			return written, usagef("give the content through a pipe or with < FILE; for a new empty file, add --create")
		}
		err = asAgent(cmd, func(ctx context.Context, c *client.Client) (err error) {
			written, err = c.WriteFile(ctx, write, io.NopCloser(cmd.InOrStdin()))
			passOn(cmd, written.Receipt)
			return err
		})
		return written, err
	}, func(written agentapi.FileWritten) string { return cli.Written(write.Path, written) })
}

// hasNoInput is true of a command that an agent's shell was given nothing for.
func hasNoInput() bool {
	input, _ := os.Stdin.Stat()
	nothing, _ := os.Stat(os.DevNull)
	return os.SameFile(input, nothing)
}
