package main

import (
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/wirelatch/wirelatch/internal/demo"
)

func demoCommand(*app) *cobra.Command {
	var once bool
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Try the gateway on a scratch PostgreSQL and a small HTTPS API",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // `| head` must not skip the clean-up
			return demo.Run(untilStopped(cmd), cmd.OutOrStdout(), once)
		},
	}
	cmd.Flags().BoolVar(&once, "once", false, "answer the hold, clean up and exit")
	return cmd
}
