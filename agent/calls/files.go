package calls

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/wirelatch/wirelatch/internal/agentapi"
	"github.com/wirelatch/wirelatch/internal/plaintext"
)

type pathArguments struct {
	Path string `json:"path" jsonschema:"as ENDPOINT/path"`
}

type readArguments struct {
	pathArguments
	Offset int64 `json:"offset,omitempty" jsonschema:"in bytes"`
	Length int64 `json:"length,omitempty" jsonschema:"in bytes"`
}

type listArguments struct {
	pathArguments
	Depth int    `json:"depth,omitempty" jsonschema:"how many levels; the default is 1"`
	After string `json:"after,omitempty" jsonschema:"as the page before says"`
}

type globArguments struct {
	Pattern string `json:"pattern" jsonschema:"as ENDPOINT/src/**/*.go"`
	After   string `json:"after,omitempty" jsonschema:"as the page before says"`
}

type writeArguments struct {
	pathArguments
	Content string             `json:"content"`
	Mode    agentapi.WriteMode `json:"mode,omitempty" jsonschema:"replace (the default), append, or create, which fails if the file exists"`
	Base64  bool               `json:"base64,omitempty" jsonschema:"the content is in base64"`
}

type editArguments struct {
	pathArguments
	Old string `json:"old" jsonschema:"text that is in the file exactly once"`
	New string `json:"new"`
}

type accessArguments struct {
	Endpoint string   `json:"endpoint"`
	Verbs    []string `json:"verbs" jsonschema:"as what_may_i_do shows them, such as read, list, write or git-remote"`
	Targets  []string `json:"targets" jsonschema:"patterns as in a rule, without the endpoint, such as app/**"`
	TTL      string   `json:"ttl,omitempty" jsonschema:"for how long, such as 30m; the default is 1h"`
	Reason   string   `json:"reason" jsonschema:"what you need it for; a person reads this"`
}

func fileTools() []Tool {
	return []Tool{
		newTool("request_access", Adds, mayAsk, (*Runner).requestAccess,
			"Asks a person for a grant: verbs on some targets for a while. Ask for no more than the task needs."),
		newTool("file_read", Reads, needs("files", "read"), (*Runner).fileRead, "Reads one of your owner's files, up to 512 KiB at a time."),
		newTool("file_list", Reads, needs("files", "list"), func(r *Runner, ctx context.Context, in listArguments) Result {
			return entriesResult(r.client.ListFiles(ctx, agentapi.FileList{Path: in.Path, Depth: in.Depth, After: in.After}))
		}, "Lists what is in one of your owner's folders."),
		newTool("file_glob", Reads, needs("files", "list"), func(r *Runner, ctx context.Context, in globArguments) Result {
			return entriesResult(r.client.GlobFiles(ctx, agentapi.FileGlob(in)))
		}, "Finds your owner's files by a pattern: * matches within a name, and ** across folders."),
		newTool("file_stat", Reads, needs("files", "stat"), (*Runner).fileStat, "Gives the type, size, mode and time of one of your owner's files."),
		newTool("file_write", Destroys, needs("files", "write"), (*Runner).fileWrite, "Writes one of your owner's files, whole or not at all, and makes its folders."),
		newTool("file_edit", Destroys, func(o *agentapi.Outline) bool { return o.Allows("files", "read") && o.Allows("files", "write") }, (*Runner).fileEdit,
			"Replaces one piece of text in one of your owner's files, unless the file changes meanwhile."),
	}
}

func mayAsk(outline *agentapi.Outline) bool {
	return slices.ContainsFunc(outline.Endpoints, func(e agentapi.EndpointOutline) bool { return len(e.Grantable) > 0 })
}

// noted passes on the owner's note, which is delivered only once.
func (r Result) noted(receipt agentapi.Receipt) Result {
	if receipt.Note != "" {
		r.Summary += " A note from your owner: " + plaintext.Line(receipt.Note)
	}
	return r
}

func (r *Runner) requestAccess(ctx context.Context, in accessArguments) Result {
	granted, err := r.client.RequestGrant(ctx, agentapi.GrantRequest(in))
	if err != nil {
		return failure(err)
	}
	return done("Granted until %s (grant %s).", granted.Expires.UTC().Format(time.RFC3339), granted.ID).noted(granted.Receipt)
}

func (r *Runner) fileRead(ctx context.Context, in readArguments) Result {
	file, err := r.client.ReadFile(ctx, agentapi.FileRead{Path: in.Path, Offset: in.Offset, Length: in.Length})
	if err != nil {
		return failure(err)
	}
	content, more := file.Content, in.Offset+int64(len(file.Content)) < file.Size
	if more {
		content = wholeRunes(content)
	}
	result := done("%d of the file's %d bytes.", len(content), file.Size).with(content, false)
	if more {
		result.Summary += fmt.Sprintf(" The rest starts at offset %d.", in.Offset+int64(len(content)))
	}
	if file.Redacted {
		result.Summary += " A secret in it is masked, so do not write this text back."
	}
	return result.noted(file.Receipt)
}

func entriesResult(page agentapi.FileEntries, err error) Result {
	if err != nil {
		return failure(err)
	}
	var text strings.Builder
	for _, entry := range page.Entries {
		fmt.Fprintf(&text, "%s\t%d\t%s\n", entry.Type, entry.Size, plaintext.Line(entry.Path))
	}
	result := done("%d entries, as type, size and path.", len(page.Entries))
	if page.Truncated {
		result.Summary += " There are more: call again, with after set as in the last line."
		fmt.Fprintf(&text, "after: %q\n", page.Next)
	}
	result.Data = text.String()
	return result.noted(page.Receipt)
}

func (r *Runner) fileStat(ctx context.Context, in pathArguments) Result {
	info, err := r.client.StatFile(ctx, agentapi.FileStat(in))
	if err != nil {
		return failure(err)
	}
	return done("A %s of %d bytes, with mode %s, modified %s.", info.Type, info.Size, info.Mode, info.Modified.UTC().Format(time.RFC3339)).noted(info.Receipt)
}

func (r *Runner) fileWrite(ctx context.Context, in writeArguments) Result {
	content := []byte(in.Content)
	if in.Base64 {
		var err error
		if content, err = base64.StdEncoding.DecodeString(in.Content); err != nil {
			return failed("Nothing was written: %v. Correct the content, or leave base64 out.", err)
		}
	}
	return r.write(ctx, agentapi.FileWrite{Path: in.Path, Mode: in.Mode}, content)
}

func (r *Runner) write(ctx context.Context, write agentapi.FileWrite, content []byte) Result {
	written, err := r.client.WriteFile(ctx, write, bytes.NewReader(content))
	if err != nil {
		return failure(err)
	}
	return done("Written. The file has %d bytes.", written.Size).noted(written.Receipt)
}

func (r *Runner) fileEdit(ctx context.Context, in editArguments) Result {
	file, err := r.client.ReadFile(ctx, agentapi.FileRead{Path: in.Path})
	if err != nil {
		return failure(err)
	}
	text := string(file.Content)
	if crlf := strings.Count(text, "\r\n"); crlf > 0 && crlf == strings.Count(text, "\n") {
		ends := strings.NewReplacer("\r\n", "\r\n", "\n", "\r\n")
		in.Old, in.New = ends.Replace(in.Old), ends.Replace(in.New)
	}
	var result Result
	switch first := strings.Index(text, in.Old); {
	case file.SHA256 == "" || file.Redacted:
		result = failed("Nothing was written: the file is over 512 KiB, or holds a secret that you cannot see. Use file_write, or ask your owner to edit it.")
	case first < 0:
		result = failed("Nothing was written: old is not in the file. Read the file again, and copy the text exactly.")
	case first != strings.LastIndex(text, in.Old):
		result = failed("Nothing was written: old is in the file more than once. Add the text around it.")
	default:
		result = r.write(ctx, agentapi.FileWrite{Path: in.Path, IfSHA256: file.SHA256}, []byte(strings.Replace(text, in.Old, in.New, 1)))
	}
	return result.noted(file.Receipt)
}
