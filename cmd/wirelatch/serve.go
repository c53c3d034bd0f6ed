package main

import (
	"context"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/internal/agentenv"
	"github.com/wirelatch/wirelatch/internal/cli"
	"github.com/wirelatch/wirelatch/internal/fit"
	"github.com/wirelatch/wirelatch/internal/server"
)

func serveCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "serve",
		Short: "Run the gateway",
		Long:  "Run the gateway until Ctrl-C or SIGTERM, after which the work under way may finish. A changed\nconfiguration is reloaded; a broken one is reported, and the old one stays in force.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := agentenv.Forget(); err != nil {
				return err
			}
			ctx, log := untilStopped(cmd), cli.NewLogger(cmd.ErrOrStderr(), slog.LevelInfo)
			s, err := server.Open(ctx, server.Options{ConfigPath: a.configPath(), Log: log})
			if err != nil {
				return err
			}
			cmd.Print(cli.Listening(s.Gate.Config(), a.program()) + cli.ConsoleLink(s.Console.OperatorLink(), a.program()))
			running, stop := context.WithCancelCause(context.WithoutCancel(ctx))
			defer stop(nil)
			context.AfterFunc(ctx, func() {
				s.Drain(untilStopped(cmd))
				stop(gateway.ErrShuttingDown)
			})
			go fit.ToLoad(running)
			defer log.Info("stopped")
			return s.Run(running)
		},
	}
}
