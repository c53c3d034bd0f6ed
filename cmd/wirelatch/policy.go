package main

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/internal/explain"
)

func policyCommand(a *app) *cobra.Command {
	return group("policy", "Check and try the policy, with no gateway and no secret", policyCheckCommand(a), policyFmtCommand(a), policyExplainCommand(a),
		policyTestCommand(a), policySnapshotCommand(a), policyDiffCommand(a), policyLearnCommand(a))
}

func policyExplainCommand(a *app) *cobra.Command {
	var question config.Question
	cmd := &cobra.Command{
		Use:   "explain ACTION",
		Short: "Show an action's effects, the rules that match and the verdict",
		Long:  "Show an action's effects, the rules that match and the verdict. ACTION is SQL, a method and\na URL or path, or $ and a command; - reads it from standard input.\nNothing is run, and any verdict exits 0.",
		Example: `  wirelatch policy explain "DELETE FROM orders WHERE id = 7"
  wirelatch policy explain "write work/app/main.go"
  wirelatch policy explain '$ rm -rf ~'
  wirelatch policy explain --agent coder "POST https://api.github.com/repos/acme/shop/issues"`,
		Args: cobra.ExactArgs(1),
	}
	cmd.Flags().StringVar(&question.Agent, "agent", "", "who asks (default the only agent)")
	cmd.Flags().StringVar(&question.Endpoint, "endpoint", "", "where to (default the only endpoint that fits)")
	cmd.Flags().StringSliceVar(&question.Profiles, "profile", nil, "as if this `profile` were sealed into the token")
	cmd.Flags().StringArrayVarP(&question.Headers, "header", "H", nil, "a request's header, as `\"Name: value\"`")
	cmd.Flags().StringVar(&question.Body, "body", "", "a request's body")
	return listing(cmd, func(args []string) (*explain.Explanation, error) {
		cfg, err := a.load()
		if err != nil {
			return nil, err
		}
		action := args[0]
		if action == "-" {
			text, err := io.ReadAll(cmd.InOrStdin())
			if err != nil {
				return nil, err
			}
			action = string(text)
		}
		explanation, err := explain.Explain(cfg, question, action)
		if err != nil {
			return nil, usageError{err}
		}
		return explanation, nil
	}, (*explain.Explanation).String)
}
