package calls

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/wirelatch/wirelatch/agent/client"
	"github.com/wirelatch/wirelatch/internal/agentapi"
	"github.com/wirelatch/wirelatch/internal/plaintext"
)

const (
	maxSteps         = 20
	maxPipelineFiles = 1000
	maxPipelineBytes = 16 << 20
	parallelReads    = 8
)

type step struct {
	Op      string             `json:"op" jsonschema:"glob, read, jq, filter or write"`
	Pattern string             `json:"pattern,omitempty" jsonschema:"glob: the files to add, as ENDPOINT/logs/*.json. filter: a regular expression (RE2) for the lines to keep"`
	Path    string             `json:"path,omitempty" jsonschema:"read: one more file to add. write: the file that gets all the texts, joined"`
	Program string             `json:"program,omitempty" jsonschema:"jq: runs on each JSON value of each file, whose name is $path"`
	Slurp   bool               `json:"slurp,omitempty" jsonschema:"jq: run once, on an array of all the values"`
	Raw     bool               `json:"raw,omitempty" jsonschema:"jq: print strings without quotes"`
	Invert  bool               `json:"invert,omitempty" jsonschema:"filter: keep the lines that do not match"`
	Mode    agentapi.WriteMode `json:"mode,omitempty" jsonschema:"write: replace (the default), append or create"`
}

type pipelineArguments struct {
	Steps      []step `json:"steps"`
	SkipFailed bool   `json:"skip_failed,omitempty" jsonschema:"write even if some files were refused or could not be used"`
}

func pipelineTool() Tool {
	return newTool("pipeline", Destroys, needs("files", "read"), (*Runner).pipeline,
		"Passes your owner's files through steps, and returns only what is left: glob, read, then jq or filter, and perhaps a last write. Each file is judged by itself. "+
			`Example: [{"op":"glob","pattern":"work/*/package.json"},{"op":"read"},{"op":"jq","program":".version"}]`)
}

// A piece is a file on its way through a pipeline.
type piece struct {
	path, text string
	read       bool
	masked     bool
	problem    string
	note       string
}

type flow struct {
	client  *client.Client
	pieces  []piece
	dropped []string
	notes   []agentapi.Receipt
	masked  bool
	bytes   atomic.Int64
}

func (r *Runner) pipeline(ctx context.Context, in pipelineArguments) Result {
	if err := checkSteps(in.Steps); err != nil {
		return failed("Nothing was run: %s.", plaintext.Line(err.Error()))
	}
	f := &flow{client: r.client}
	result := f.run(ctx, r, in)
	for _, receipt := range f.notes {
		result = result.noted(receipt)
	}
	return result
}

func checkSteps(steps []step) error {
	if len(steps) == 0 || len(steps) > maxSteps {
		return fmt.Errorf("give from 1 to %d steps", maxSteps)
	}
	hasText := false
	for i, s := range steps {
		var problem string
		switch {
		case !slices.Contains([]string{"glob", "read", "jq", "filter", "write"}, s.Op):
			problem = "use glob, read, jq, filter or write as its op"
		case s.Op == "glob" || s.Op == "read":
			if hasText = s.Op == "read"; i == 0 && hasText && s.Path == "" {
				problem = "give it a path, or put a glob before it"
			}
		case !hasText:
			problem = "put a read before it"
		case s.Op == "jq" && s.Program == "":
			problem = "give it a program"
		case s.Op == "write" && (s.Path == "" || i < len(steps)-1):
			problem = "give it a path, and make it the last step"
		case s.Op == "filter":
			if _, err := regexp.Compile(s.Pattern); err != nil {
				problem = err.Error() + "; correct the pattern"
			}
		}
		if (s.Op == "glob" || s.Op == "filter") && s.Pattern == "" {
			problem = "give it a pattern"
		}
		if problem != "" {
			return fmt.Errorf("step %d: %s", i+1, problem)
		}
	}
	return nil
}

func (f *flow) run(ctx context.Context, r *Runner, in pipelineArguments) Result {
	for i, s := range in.Steps {
		var err error
		switch s.Op {
		case "glob":
			err = f.glob(ctx, s.Pattern)
		case "read":
			err = f.read(ctx, s.Path)
		case "jq":
			err = f.jq(ctx, s)
		case "filter":
			f.filter(regexp.MustCompile(s.Pattern), s.Invert)
		case "write":
			return f.write(ctx, r, s, in.SkipFailed)
		}
		if err != nil { // which may quote a file or its name
			return failed("Step %d (%s) failed, and nothing was written. Correct it as the message says.", i+1, s.Op).with([]byte(err.Error()), false)
		}
		f.pieces = slices.DeleteFunc(f.pieces, func(p piece) bool {
			if p.problem != "" {
				f.dropped = append(f.dropped, plaintext.Line("left out "+p.path+": "+p.problem)+"\n")
			}
			return p.problem != ""
		})
	}
	var text strings.Builder
	for _, p := range f.pieces {
		if p.path != "" {
			text.WriteString("==> " + plaintext.Line(p.path) + " <==\n")
		}
		text.WriteString(endLine(p.text))
	}
	result := done("Results: %d.", len(f.pieces))
	if len(f.pieces) == 0 && len(f.dropped) > 0 {
		result = failed("No file came through. Correct what each line says.")
	}
	return f.report(result, text.String())
}

func (f *flow) report(result Result, text string) Result {
	if len(f.dropped) > 0 {
		result.Summary += fmt.Sprintf(" Files left out: %d.", len(f.dropped))
	}
	data := []byte(strings.Join(f.dropped, "") + text)
	if len(data) > maxReply {
		result.Summary += fmt.Sprintf(" The text is cut at %d KiB; filter it further, or write it to a file.", maxReply>>10)
	}
	return result.with(data[:min(len(data), maxReply)], len(data) > maxReply)
}

func endLine(text string) string {
	if text == "" || strings.HasSuffix(text, "\n") {
		return text
	}
	return text + "\n"
}
