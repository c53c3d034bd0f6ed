package main

import (
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/wirelatch/wirelatch/internal/agentenv"
	"github.com/wirelatch/wirelatch/internal/cli"
	"github.com/wirelatch/wirelatch/internal/fit"
	"github.com/wirelatch/wirelatch/internal/server"
)

func serveCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "serve",
		Short: "Run the gateway",
		Long:  "Run the gateway until Ctrl-C or SIGTERM. A changed configuration is reloaded; a broken one is\nreported, and the old one stays in force.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := agentenv.Forget(); err != nil {
				return err
			}
			ctx, log := untilStopped(cmd), cli.NewLogger(cmd.ErrOrStderr(), slog.LevelInfo)
			gateway, err := server.Open(ctx, server.Options{ConfigPath: a.configPath(), Log: log})
			if err != nil {
				return err
			}
			cmd.Print(cli.Listening(gateway.Gate.Config(), a.program()) + cli.ConsoleLink(gateway.Console.OperatorLink(), a.program()))
			go fit.ToLoad(ctx)
			defer log.Info("stopped")
			return gateway.Run(ctx)
		},
	}
}
