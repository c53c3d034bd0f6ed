package main

import (
	"github.com/spf13/cobra"

	"github.com/wirelatch/wirelatch/internal/service"
)

func readyCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "ready",
		Short: "Succeed if this machine's gateway is ready, as a container's health check",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			settings, err := a.settings()
			if err != nil {
				return err
			}
			if err := service.Ask(cmd.Context(), settings.Monitor); err != nil {
				return err
			}
			return show(cmd, "ready\n")
		},
	}
}
