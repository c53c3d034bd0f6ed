// Package jq runs jq programs within limits of time and memory. One line of jq
// can ask for gigabytes, and Go cannot limit a goroutine, so each run is a process.
package jq

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime/debug"
	"runtime/metrics"
	"strings"
	"time"

	"github.com/itchyny/gojq"
)

const (
	// Command is the argument with which this program must call [Work].
	Command = "jq-worker"

	// Timeout is how long a job takes at most.
	Timeout = 10 * time.Second

	maxMemory = 512 << 20
	maxOutput = 16 << 20

	exitOverLimit = 3
)

// A Job is a program and the texts to run it on, each of which holds JSON values.
type Job struct {
	Program string
	Inputs  []Input
	Slurp   bool // run once, on an array of all the values
	Raw     bool // print strings without quotes
}

// An Input's path is the program's $path.
type Input struct{ Path, Text string }

// An Output is a line for each result, or why there is none.
type Output struct{ Text, Problem string }

func compile(program string) (*gojq.Code, error) {
	query, err := gojq.Parse(program)
	if err != nil {
		return nil, err
	}
	return gojq.Compile(query, gojq.WithVariables([]string{"$path"}))
}

type reply struct {
	Outputs []Output
	Problem string
}

// Run returns an output for each input, or with Slurp just one.
func Run(ctx context.Context, job Job) ([]Output, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	request, err := json.Marshal(job)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	worker := exec.CommandContext(ctx, self, Command)
	worker.Stdin, worker.Env = bytes.NewReader(request), []string{"GORACE=" + os.Getenv("GORACE")}
	text, err := worker.Output()
	var answer reply
	switch {
	case err != nil && ctx.Err() != nil:
		return nil, fmt.Errorf("jq was stopped before it finished, and has %v at most; use a simpler program or fewer files", Timeout)
	case worker.ProcessState.ExitCode() == exitOverLimit:
		return nil, fmt.Errorf("jq needed more than %d MiB of memory; use a simpler program or fewer files", maxMemory>>20)
	case err != nil:
		return nil, fmt.Errorf("jq ended with %w; use a simpler program or fewer files", err)
	}
	if err := json.Unmarshal(text, &answer); err != nil {
		return nil, err
	}
	if answer.Problem != "" {
		return nil, errors.New(answer.Problem)
	}
	return answer.Outputs, nil
}

// Work does the job that [Run] sends. It ends the process if that outgrows its limits.
func Work(in io.Reader, out io.Writer) error {
	debug.SetMemoryLimit(maxMemory * 3 / 4)
	go watch()
	var job Job
	if err := json.NewDecoder(in).Decode(&job); err != nil {
		return err
	}
	outputs, err := job.do()
	answer := reply{Outputs: outputs}
	if err != nil {
		answer = reply{Problem: err.Error()}
	}
	return json.NewEncoder(out).Encode(answer)
}

// watch also keeps the time, in case the parent has died.
func watch() {
	used := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	for start := time.Now(); time.Since(start) < 2*Timeout; time.Sleep(2 * time.Millisecond) {
		if metrics.Read(used); used[0].Value.Uint64()-used[1].Value.Uint64() > maxMemory {
			break
		}
	}
	os.Exit(exitOverLimit)
}

var errTooMuch = fmt.Errorf("jq printed more than %d MiB; select less", maxOutput>>20)

func (job Job) do() (outputs []Output, _ error) {
	code, err := compile(job.Program)
	if err != nil {
		return nil, fmt.Errorf("the jq program is not valid: %w; correct it", err)
	}
	p := &printer{code: code, raw: job.Raw, left: maxOutput}
	all := []any{}
	for _, input := range job.Inputs {
		values, err := decode(input.Text)
		switch {
		case job.Slurp && err != nil:
			return nil, fmt.Errorf("%s: %w", input.Path, err)
		case job.Slurp:
			all = append(all, values...)
		case err != nil:
			outputs = append(outputs, Output{Problem: err.Error()})
		default:
			outputs = append(outputs, p.run(input.Path, values...))
		}
	}
	if job.Slurp {
		outputs = []Output{p.run("", all)}
	}
	if p.left < 0 {
		return nil, errTooMuch
	}
	return outputs, nil
}

func decode(text string) (values []any, _ error) {
	decoder := json.NewDecoder(strings.NewReader(strings.TrimPrefix(text, "\ufeff")))
	decoder.UseNumber() // large ids keep their digits
	for {
		var value any
		if err := decoder.Decode(&value); errors.Is(err, io.EOF) {
			return values, nil
		} else if err != nil {
			return nil, fmt.Errorf("it is not JSON: %w; narrow the glob, or use filter", err)
		}
		values = append(values, value)
	}
}

type printer struct {
	code *gojq.Code
	raw  bool
	left int
}

func (p *printer) run(path string, values ...any) Output {
	var text strings.Builder
	for _, value := range values {
		for results := p.code.Run(value, path); p.left >= 0; {
			result, more := results.Next()
			if !more {
				break
			}
			if err, failed := result.(error); failed {
				if halt, ok := errors.AsType[*gojq.HaltError](err); ok && halt.Value() == nil {
					return Output{Text: text.String()}
				}
				return Output{Problem: fmt.Sprintf("jq: %.500s; correct the program", err)}
			}
			line, isText := result.(string)
			if !isText || !p.raw {
				encoded, _ := gojq.Marshal(result) // it never fails
				line = string(encoded)
			}
			p.left -= len(line) + 1
			text.WriteString(line + "\n")
		}
	}
	return Output{Text: text.String()}
}
