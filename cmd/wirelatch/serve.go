package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/internal/agentenv"
	"github.com/wirelatch/wirelatch/internal/cli"
	"github.com/wirelatch/wirelatch/internal/fit"
	"github.com/wirelatch/wirelatch/internal/server"
	"github.com/wirelatch/wirelatch/internal/service"
	"github.com/wirelatch/wirelatch/internal/version"
)

func serveCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the gateway",
		Long:  "Run the gateway until Ctrl-C or SIGTERM, after which the work under way may finish. A changed\nconfiguration is reloaded; a broken one is reported, and the old one stays in force.",
		Args:  cobra.NoArgs,
	}
	return runLogged(cmd, func(cmd *cobra.Command, log daemonLog) error {
		if err := agentenv.Forget(); err != nil {
			return err
		}
		ctx, draining := untilStoppedTwice(cmd)
		s, err := server.Open(ctx, server.Options{ConfigPath: a.configPath(), Log: log.Logger})
		if err != nil {
			return err
		}
		if settings := s.Gate.Config().Gateway; log.json {
			log.Info("listening", "postgres", settings.Postgres, "proxy", settings.Proxy, "console", settings.Console, "version", version.String())
		} else {
			cmd.Print(cli.Listening(s.Gate.Config(), a.program()) + cli.ConsoleLink(cmd.OutOrStdout(), s.Console.OperatorLink, a.program()))
		}
		if err := service.Announce(); err != nil {
			log.Warn("systemd has not been told of the start", "error", err)
		}
		running, stop := context.WithCancelCause(context.WithoutCancel(ctx))
		defer stop(nil)
		context.AfterFunc(ctx, func() {
			s.Drain(draining)
			stop(gateway.ErrShuttingDown)
		})
		go fit.ToLoad(running)
		defer log.Info("stopped")
		return s.Run(running)
	})
}
