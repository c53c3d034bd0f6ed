package main

import (
	"context"
	"fmt"
	"os/exec"
	"strconv"
	"time"

	"github.com/wirelatch/wirelatch/internal/starter"
)

// execLoop has $1 shells run the command $3, $2 times each, and prints when that began and ended.
const execLoop = `date +%s%N
for shell in $(seq $1); do
  (n=0; while [ $n -lt $2 ]; do $3 || kill $$; n=$((n+1)); done) &
done
wait; date +%s%N`

type execLoad struct {
	work    string
	shells  int
	command string
}

// benchExec starts programs under `wirelatch run`, without the exec gate and with its preset.
func benchExec(ctx context.Context, b *bench) error {
	preset, err := starter.Presets([]string{"development-commands"})
	if err != nil {
		return err
	}
	g, err := b.startGateway(ctx, preset, nil)
	if err != nil {
		return err
	}
	ungated, err := b.startGateway(ctx, "agent \"coder\" {}", nil)
	if err != nil {
		return err
	}
	for _, load := range []execLoad{
		{"1 at a time", 1, "/bin/true build --release"},
		{"4 at a time", 4, "/bin/true build --release"},
		{"a rule reads argv", 1, "/bin/rm -f nothing"},
	} {
		var without, with []float64
		measure := func(g *gateway, rates *[]float64) func(context.Context) (float64, error) {
			return func(ctx context.Context) (float64, error) {
				rate, err := b.startPrograms(ctx, g, load)
				*rates = append(*rates, rate)
				return rate, err
			}
		}
		work := "programs started a second, " + load.work
		if err := b.compare(ctx, work, route{"ungated", measure(ungated, &without)}, route{"gated", measure(g, &with)}); err != nil {
			return err
		}
		if with != nil {
			printRow([]string{"  µs that the gate adds to each", "", fmt.Sprintf("%.0f", 1e6/median(with)-1e6/median(without))})
		}
	}
	return nil
}

func (b *bench) startPrograms(ctx context.Context, g *gateway, load execLoad) (float64, error) {
	project, err := b.tempDir(nil)
	if err != nil {
		return 0, err
	}
	shells := load.shells
	each := max(1, int(b.duration/time.Millisecond)/shells)
	command := exec.CommandContext(ctx, b.binary, "run", "-c", g.config, "coder", "--", "sh", "-c", execLoop, "sh", strconv.Itoa(shells), strconv.Itoa(each), load.command)
	command.Dir = project
	output, err := outputOf(command)
	var began, ended time.Duration
	if err == nil {
		_, err = fmt.Sscan(output, &began, &ended)
	}
	if err != nil {
		return 0, err
	}
	return float64(each*shells) / (ended - began).Seconds(), nil
}
