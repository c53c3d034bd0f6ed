package calls

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/sync/errgroup"

	"github.com/wirelatch/wirelatch/agent/client"
	"github.com/wirelatch/wirelatch/agent/jq"
	"github.com/wirelatch/wirelatch/internal/agentapi"
)

func (f *flow) glob(ctx context.Context, pattern string) error {
	for query := (agentapi.FileGlob{Pattern: pattern}); ; {
		page, err := f.client.GlobFiles(ctx, query)
		if err != nil {
			return err
		}
		f.notes = append(f.notes, page.Receipt)
		for _, entry := range page.Entries {
			if entry.Type == agentapi.TypeFile {
				f.pieces = append(f.pieces, piece{path: entry.Path})
			}
		}
		if len(f.pieces) > maxPipelineFiles {
			return fmt.Errorf("more than %d files match; narrow the pattern", maxPipelineFiles)
		}
		if query.After = page.Next; !page.Truncated {
			return nil
		}
	}
}

func (f *flow) read(ctx context.Context, path string) error {
	if path != "" {
		f.pieces = append(f.pieces, piece{path: path})
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelReads)
	for i := range f.pieces {
		if p := &f.pieces[i]; !p.read {
			group.Go(func() error { return f.readPiece(ctx, p) })
		}
	}
	err := group.Wait()
	for i, p := range f.pieces {
		f.notes, f.masked, f.pieces[i].note = append(f.notes, agentapi.Receipt{Note: p.note}), f.masked || p.masked, ""
	}
	return err
}

// readPiece returns an error only for what should stop all the others.
func (f *flow) readPiece(ctx context.Context, p *piece) error {
	var content []byte
	err := f.client.ReadWhole(ctx, agentapi.FileRead{Path: p.path}, func(part agentapi.FileContent) error {
		content, p.note, p.masked = append(content, part.Content...), cmp.Or(p.note, part.Note), p.masked || part.Redacted
		if f.bytes.Add(int64(len(part.Content))) > maxPipelineBytes {
			return fmt.Errorf("the files have more than %d MiB together; read fewer", maxPipelineBytes>>20)
		}
		return nil
	})
	if _, refused := errors.AsType[*client.Error](err); refused {
		p.problem = err.Error()
		return nil
	} else if err != nil {
		return err
	}
	if p.text, p.read = string(content), true; !utf8.Valid(content) {
		p.problem = "it is not UTF-8 text; use file_read"
	}
	return nil
}

func (f *flow) jq(ctx context.Context, s step) error {
	job := jq.Job{Program: s.Program, Slurp: s.Slurp, Raw: s.Raw}
	for _, p := range f.pieces {
		job.Inputs = append(job.Inputs, jq.Input{Path: p.path, Text: p.text})
	}
	outputs, err := jq.Run(ctx, job)
	if err != nil {
		return err
	}
	if s.Slurp {
		if f.pieces = []piece{{read: true}}; outputs[0].Problem != "" {
			return errors.New(outputs[0].Problem)
		}
	}
	for i, output := range outputs {
		f.pieces[i].text, f.pieces[i].problem = output.Text, output.Problem
	}
	f.dropEmpty()
	return nil
}

func (f *flow) filter(pattern *regexp.Regexp, invert bool) {
	for i, p := range f.pieces {
		var kept strings.Builder
		for line := range strings.Lines(strings.TrimPrefix(p.text, "\ufeff")) {
			if pattern.MatchString(strings.TrimRight(line, "\r\n")) != invert {
				kept.WriteString(line)
			}
		}
		f.pieces[i].text = kept.String()
	}
	f.dropEmpty()
}

func (f *flow) dropEmpty() {
	f.pieces = slices.DeleteFunc(f.pieces, func(p piece) bool { return p.text == "" && p.problem == "" })
}

// write does not let a part pass for the whole, or a mask for what it hides.
func (f *flow) write(ctx context.Context, r *Runner, s step, skipFailed bool) Result {
	switch {
	case len(f.dropped) > 0 && !skipFailed:
		return f.report(failed("Nothing was written, as not every file came through. Narrow the glob, or set skip_failed."), "")
	case f.masked:
		return f.report(failed("Nothing was written, as a secret is masked in one of the files. Leave that file out."), "")
	case len(f.pieces) == 0:
		return f.report(failed("Nothing was written, as no text is left. Check the patterns; to empty a file, use file_write."), "")
	}
	var content []byte
	for i, p := range f.pieces {
		if i < len(f.pieces)-1 {
			p.text = endLine(p.text)
		}
		content = append(content, p.text...)
	}
	return f.report(r.write(ctx, agentapi.FileWrite{Path: s.Path, Mode: s.Mode}, content), "")
}
