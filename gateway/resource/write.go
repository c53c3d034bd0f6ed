package resource

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/wirelatch/wirelatch/credentials"
	"github.com/wirelatch/wirelatch/credentials/scrub"
	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/gateway/web"
	"github.com/wirelatch/wirelatch/internal/agentapi"
	"github.com/wirelatch/wirelatch/parsers/files"
	"github.com/wirelatch/wirelatch/policy"
	"github.com/wirelatch/wirelatch/resources"
	"github.com/wirelatch/wirelatch/resources/git"
)

// maxHeldBytes is as much as a held request may have, since the approver can see all of it.
const maxHeldBytes = 32 << 20

// A writing is a write on its way to a backend.
type writing struct {
	*Job
	service *Service
	call    *web.APICall
	change  resources.Change
	asked   agentapi.FileWrite
}

func (s *Service) write(c *web.APICall) {
	asked, unclear := readWrite(c.Request.URL.RawQuery)
	body, err := s.receive(c)
	if err != nil {
		fail(c, err)
		return
	}
	defer body.Close()
	job, path := fileJob(c, string(asked.Mode), files.Write, asked.Path, files.Facts{Mode: string(asked.Mode), Bytes: body.Size})
	job.object(unclear)
	w := &writing{Job: job, service: s, call: c, asked: asked, change: resources.Change{Path: path, Mode: asked.Mode, Over: asked.IfSHA256}}
	job.Body, job.Describe, job.Action.Params = body, w.describe, []string{fmt.Sprint("bytes=", body.Size), "sha256=" + body.SHA256}
	if job.Action.Problem == nil {
		job.object(w.keepSecrets())
	}
	if written, receipt, ok := Do(s, c, job, git.Write, &w.change); ok {
		written.Receipt = receipt
		web.Reply(c, written)
	}
}

// readWrite is strict, since a misspelled option would replace a file that was to be kept.
func readWrite(rawQuery string) (agentapi.FileWrite, error) {
	query, err := url.ParseQuery(rawQuery)
	asked := agentapi.FileWrite{Path: query.Get("path"), Mode: cmp.Or(agentapi.WriteMode(query.Get("mode")), agentapi.Replace), IfSHA256: strings.ToLower(query.Get("if_sha256"))}
	for name, values := range query {
		if len(values) > 1 || !slices.Contains([]string{"path", "mode", "if_sha256"}, name) {
			err = errors.New("a write takes path, mode and if_sha256, each once")
		}
	}
	if !slices.Contains([]agentapi.WriteMode{agentapi.Replace, agentapi.Append, agentapi.Create}, asked.Mode) {
		asked.Mode, err = "write", errors.New("a write's mode is replace, append or create")
	}
	return asked, err
}

func (w *writing) peek() (resources.Former, error) {
	// Enough for the old content, the new and a diff.
	if w.call.Body.Reserve(2*resources.MaxShownBytes+3*int(min(w.Body.Size, resources.MaxShownBytes))) != nil {
		return resources.Former{}, errBusy()
	}
	return Prepare(w.service, w.call, w.Job, "look at what a write would replace in "+w.asked.Path, git.Peek, w.change.Path)
}

// keepSecrets refuses to write the mask of a secret over the secret itself, as an
// agent would that reads a file, edits it and writes it back.
func (w *writing) keepSecrets() error {
	secrets := w.call.Gate.Secrets()
	if secrets.IsEmpty() && w.Endpoint.Backend == "" || w.asked.Mode != agentapi.Replace || !contains(w.Body.Reader(), credentials.Redacted[:scrub.MinLength]) {
		return nil
	}
	if w.Identity = w.call.Identity; w.call.Gate.Verdict(&w.Request) == policy.Deny {
		return nil
	}
	former, err := w.peek()
	if err == nil && (former.Size > resources.MaxShownBytes || former.Masked || secrets.Contains(string(former.Content))) {
		err = errors.New("the content has " + credentials.Redacted + " in it, which may stand for a secret in the file that would be lost; append instead, or ask its owner to make the change")
	}
	return err
}

func contains(content io.Reader, text string) bool {
	buffer, kept := make([]byte, 32<<10), 0
	for {
		n, err := content.Read(buffer[kept:])
		if n += kept; bytes.Contains(buffer[:n], []byte(text)) {
			return true
		}
		if kept = copy(buffer, buffer[max(0, n-len(text)):n]); err != nil {
			return false
		}
	}
}

// describe shows the change, and binds the write to the content that it was shown against.
func (w *writing) describe(wait *gateway.Wait) error {
	if w.Body.Size > maxHeldBytes {
		return fmt.Errorf("an approver can be shown at most %d MiB; send it in parts, and append all but the first", maxHeldBytes>>20)
	}
	former, err := w.peek()
	switch failure, ok := errors.AsType[*resources.Error](err); {
	case ok && failure.Status != http.StatusForbidden:
		return errors.New(failure.Message + ". " + strings.TrimSuffix(failure.Hint, "."))
	case ok:
		return failure
	case err != nil:
		w.call.Gate.Log.Error("a held write could not be shown", "error", w.call.Gate.Redact(err.Error()))
		return errors.New("what it would replace cannot be read just now; retry later")
	case w.asked.Mode == agentapi.Create && former.SHA256 != resources.Absent:
		return errors.New("the file already exists; choose another name, or replace it")
	case w.asked.IfSHA256 != "" && w.asked.IfSHA256 != former.SHA256:
		return errors.New("the file no longer has the content that this write was meant for; read it again")
	}
	w.change.Over = former.SHA256
	wait.Exact = append(wait.Exact, []byte(former.SHA256))
	if wait.Details = []string{"The file does not exist yet."}; former.SHA256 != resources.Absent {
		wait.Details = []string{fmt.Sprintf("The file now has %d bytes. If it changes, this write fails.", former.Size)}
	}
	if w.Body.Size > resources.MaxShownBytes {
		if err := w.call.Body.Reserve(2 * int(w.Body.Size)); err != nil {
			return err
		}
	}
	wait.Body = make([]byte, w.Body.Size)
	if _, err = io.ReadFull(w.Body.Reader(), wait.Body); err != nil {
		return err
	}
	if max(former.Size, w.Body.Size) > resources.MaxShownBytes || !isText(former.Content) || !isText(wait.Body) {
		wait.Details = append(wait.Details, "No diff, since it is large or not text. The body is what would be written.")
		return nil
	}
	next := wait.Body
	if w.asked.Mode == agentapi.Append {
		next = slices.Concat(former.Content, next)
	}
	// Masked first, since a diff would break up a secret of several lines.
	secrets := w.call.Gate.Secrets()
	wait.Body = diff.Diff("a/"+w.change.Path, secrets.Mask(former.Content), "b/"+w.change.Path, secrets.Mask(next))
	return nil
}

func isText(content []byte) bool { return utf8.Valid(content) && bytes.IndexByte(content, 0) < 0 }
