package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/wirelatch/wirelatch/internal/cli"
)

func consoleCommand(a *app) *cobra.Command {
	return group("console", "Let people into the web console", consoleLinkCommand(a), consoleEnrollCommand(a))
}

func consoleLinkCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "link [PERSON]",
		Short: "Print a one-time login link, for a person or else for the operator",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			client, err := a.client()
			if err != nil {
				return err
			}
			link, err := client.Link(cmd.Context(), strings.Join(args, ""))
			if err != nil {
				return err
			}
			return show(cmd, link+"\n")
		},
	}
}

func consoleEnrollCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "enroll PERSON",
		Short: "Print a one-time QR code with which a person adds a passkey",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			client, err := a.client()
			if err != nil {
				return err
			}
			link, err := client.Invite(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			text, err := cli.Invitation(args[0], link)
			if err != nil {
				return err
			}
			return show(cmd, text)
		},
	}
}
