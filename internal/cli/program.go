package cli

import (
	"errors"
	"fmt"
	"io"

	"github.com/wirelatch/wirelatch/internal/agentapi"
	"github.com/wirelatch/wirelatch/internal/plaintext"
)

// maxInput leaves room, once encoded, within what the gateway reads of a call.
const maxInput = 16 << 20

// ReadInput reads what is to be a program's standard input.
func ReadInput(stdin io.Reader) ([]byte, error) {
	input, err := io.ReadAll(io.LimitReader(stdin, maxInput+1))
	if len(input) > maxInput {
		return nil, fmt.Errorf("standard input has more than %d MiB; send less, or write it to a file that the tool can see", maxInput>>20)
	}
	return input, err
}

// PrintOutput passes a program's streams on as they are, and then the gateway's notes.
func PrintOutput(stdout, stderr io.Writer, output agentapi.Output) error {
	for _, note := range output.Notes {
		output.Stderr = fmt.Appendf(output.Stderr, "wirelatch: %s\n", plaintext.Line(note))
	}
	_, first := stdout.Write(output.Stdout)
	_, second := stderr.Write(output.Stderr)
	return errors.Join(first, second)
}
