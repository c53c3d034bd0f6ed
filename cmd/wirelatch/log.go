package main

import (
	"errors"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/wirelatch/wirelatch/internal/cli"
)

// errLogged ends a command whose log has said why.
var errLogged = errors.New("see the log")

// A daemonLog is the log of a command that keeps running.
type daemonLog struct {
	*slog.Logger
	json bool // so nothing else may be printed
}

// runLogged gives cmd the log's flags, and run as its work.
func runLogged(cmd *cobra.Command, run func(*cobra.Command, daemonLog) error) *cobra.Command {
	format := cmd.Flags().String("log-format", "text", "the log's `format`: text or json")
	level := cmd.Flags().String("log-level", "info", "the least `level` to log: debug, info, warn or error")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		var least slog.Level
		if least.UnmarshalText([]byte(*level)) != nil {
			return usagef("--log-level is debug, info, warn or error")
		}
		log := daemonLog{cli.NewLogger(cmd.ErrOrStderr(), least), *format == "json"}
		if log.json {
			log.Logger = cli.NewJSONLogger(cmd.ErrOrStderr(), least)
		} else if *format != "text" {
			return usagef("--log-format is text or json")
		}
		slog.SetDefault(log.Logger) // for libraries that use the log package
		err := run(cmd, log)
		if err == nil || !log.json || errors.As(err, new(usageError)) {
			return err
		}
		log.Error("cannot go on", "error", err)
		return errLogged
	}
	return cmd
}
