// Wirelatch is a wire-level firewall for AI agents. This package holds flags
// and wiring only, in one file for each group of commands.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/wirelatch/wirelatch/internal/agentenv"
	"github.com/wirelatch/wirelatch/internal/cli"
	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/internal/plaintext"
	"github.com/wirelatch/wirelatch/internal/version"
)

const (
	exitFailure = 1 // a failed check or a refusal
	exitUsage   = 2
)

var commands = []func(*app) *cobra.Command{
	initCommand,
	demoCommand,
	serveCommand,
	doctorCommand,
	readyCommand,
	envCommand,
	runCommand,
	peerCommand,
	joinCommand,
	holdsCommand,
	grantCommand,
	tokenCommand,
	keysCommand,
	stateCommand,
	statusCommand,
	pauseCommand,
	stopCommand,
	resumeCommand,
	noteCommand,
	consoleCommand,
	auditCommand,
	policyCommand,
	configCommand,
	fileCommand,
	gitCommand,
	toolCommand,
	backendCommand,
	setupCommand,
	mcpCommand,
	batchCommand,
	skillsCommand,
	hookCommand,
	jqWorkerCommand,
	versionCommand,
	sandboxInitCommand,
}

// An app holds the flags that every command has.
type app struct {
	configFlag string
	usual      string // see usualConfig
}

func (a *app) configPath() string {
	if named := a.namedConfig(); named != "" {
		return named
	}
	return a.usualConfig()
}

// namedConfig is empty unless the user has said where the configuration is.
func (a *app) namedConfig() string { return cmp.Or(a.configFlag, os.Getenv("WIRELATCH_CONFIG")) }

// usualConfig prefers the file outside this folder to one in it, which an agent could have left.
func (a *app) usualConfig() string {
	if a.usual != "" {
		return a.usual
	}
	a.usual = config.DefaultName
	if outside, err := config.OutsidePath(); err == nil && exists(outside) {
		if a.usual = outside; exists(config.DefaultName) {
			fmt.Fprintf(os.Stderr, "wirelatch: using %s, and not ./%s\n", plaintext.Line(outside), config.DefaultName)
		}
	}
	return a.usual
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func (a *app) load() (*config.Config, error) { return config.Load(a.configPath()) }

// settings finds a running gateway, which may be keeping to an older policy
// because the present one is broken.
func (a *app) settings() (config.Settings, error) { return cli.LoadSettings(a.configPath()) }

// program is what to type in another terminal, in this folder, to mean the same configuration.
func (a *app) program() string {
	program := agentenv.ShellWord(os.Args[0])
	if path := a.configPath(); path != a.usual {
		program += " -c " + agentenv.ShellWord(path)
	}
	return program
}

// A usageError is a mistake in the command line that only the command can see.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func main() { os.Exit(run()) }

func run() int {
	var (
		a       app
		started bool // cobra has accepted the command line
	)
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:              "wirelatch",
		Short:            "A wire-level firewall for AI agents",
		SilenceErrors:    true,
		SilenceUsage:     true,
		PersistentPreRun: func(*cobra.Command, []string) { started = true },
	}
	root.SetOut(os.Stdout)
	root.PersistentFlags().StringVarP(&a.configFlag, "config", "c", "", "a configuration `file` or folder (default $WIRELATCH_CONFIG, then that of init --outside, then "+config.DefaultName+")")
	for _, command := range commands {
		root.AddCommand(command(&a))
	}
	cmd, err := root.ExecuteC()
	if err == nil {
		return 0
	}
	if !errors.Is(err, errLogged) {
		fmt.Fprintln(os.Stderr, plaintext.Log(plaintext.Block(err.Error())))
	}
	if started && !errors.As(err, new(usageError)) {
		return exitFailure
	}
	fmt.Fprintf(os.Stderr, "Usage: %s\nSee `%s --help`.\n", cmd.UseLine(), cmd.CommandPath())
	return exitUsage
}

func stopSignals() []os.Signal {
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signals = append(signals, syscall.SIGHUP)
	}
	return signals
}

// untilStopped ends at the first signal to stop. A second one ends the process.
func untilStopped(cmd *cobra.Command) context.Context {
	ctx, stop := signal.NotifyContext(cmd.Context(), stopSignals()...)
	context.AfterFunc(ctx, stop)
	return ctx
}

// untilStoppedTwice is for a command that drains. A third signal ends the process.
// It listens once for both, since between two listeners a signal is lost, or fatal.
func untilStoppedTwice(cmd *cobra.Command) (first, second context.Context) {
	second, endSecond := context.WithCancel(cmd.Context())
	first, endFirst := context.WithCancel(second)
	received := make(chan os.Signal, 2)
	signal.Notify(received, stopSignals()...)
	go func() {
		<-received
		endFirst()
		<-received
		signal.Stop(received)
		endSecond()
	}()
	return first, second
}

func versionCommand(*app) *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return show(cmd, fmt.Sprintf("wirelatch %s %s\n", version.String(), runtime.Version()))
		},
	}
}
