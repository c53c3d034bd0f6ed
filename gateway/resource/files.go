package resource

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"

	"github.com/wirelatch/wirelatch/gateway/web"
	"github.com/wirelatch/wirelatch/internal/agentapi"
	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/internal/forbidden"
	"github.com/wirelatch/wirelatch/parsers/files"
	"github.com/wirelatch/wirelatch/policy"
	"github.com/wirelatch/wirelatch/resources"
)

// FileRoutes are the calls for files and grants.
func (s *Service) FileRoutes() web.Routes {
	return web.Routes{
		"POST " + agentapi.FileReadPath:     s.read,
		"POST " + agentapi.FileListPath:     s.list,
		"POST " + agentapi.FileGlobPath:     s.glob,
		"POST " + agentapi.FileStatPath:     s.stat,
		"POST " + agentapi.FileWritePath:    s.write,
		"POST " + agentapi.LocalWritePath:   judgeLocalWrite,
		"POST " + agentapi.GrantRequestPath: requestGrant,
	}
}

// Locate reads ENDPOINT/path. Its error is for an action's Problem, and may come with the endpoint.
func Locate(c *web.APICall, text string) (endpoint *config.Endpoint, path string, err error) {
	name, path, err := files.Split(text)
	if name == "" {
		return nil, "", err
	}
	endpoint, unknown := Endpoint(c, "files", name)
	if err = cmp.Or(unknown, err); err == nil {
		err = forbidden.Reach(text, path)
	}
	return endpoint, path, err
}

// fileJob is a verb on ENDPOINT/path, as the named command would ask for it.
func fileJob(c *web.APICall, command string, verb policy.Verb, text string, facts files.Facts) (job *Job, path string) {
	job = &Job{}
	job.Protocol, job.Action.Text = "files", fmt.Sprintf("%s %.5000s", command, text)
	if job.Endpoint, path, job.Action.Problem = Locate(c, text); job.Action.Problem == nil {
		job.Action.Effects = []policy.Effect{files.Effect(verb, path, facts)}
	}
	return job, path
}

// object gives the job a problem, unless it has one or err is nil.
func (j *Job) object(err error) { j.Action.Problem = cmp.Or(j.Action.Problem, err) }

// roomForReply counts the largest reply, in its several forms, against the
// agent's memory. If there is no room, it has answered the call.
func roomForReply(c *web.APICall) bool {
	err := c.Body.Reserve(4 * agentapi.MaxReplyBytes)
	if err != nil {
		fail(c, errBusy())
	}
	return err == nil
}

func errBusy() error {
	return resources.Fail(http.StatusTooManyRequests, "Nothing was done. Wait for some to end, and retry.", "this agent has too many calls under way")
}

func (s *Service) read(c *web.APICall) {
	asked, ok := web.Decode[agentapi.FileRead](c)
	if !ok || !roomForReply(c) {
		return
	}
	job, path := fileJob(c, "read", files.Read, asked.Path, files.Facts{})
	if asked.Offset < 0 || asked.Length < 0 {
		job.object(errors.New("an offset or length cannot be negative"))
	}
	if asked.Offset != 0 || asked.Length != 0 {
		job.Action.Params = []string{fmt.Sprint("offset=", asked.Offset), fmt.Sprint("length=", asked.Length)}
	}
	length := min(cmp.Or(asked.Length, agentapi.MaxReplyBytes), agentapi.MaxReplyBytes)
	content, _ := resources.ReadMasked(resources.Span{Path: path, Offset: asked.Offset, Length: length}, c.Gate.Secrets(), func(span resources.Span) (content agentapi.FileContent, _ error) {
		var receipt agentapi.Receipt
		content, receipt, ok = Do(s, c, job, resources.Read, &span)
		masked := c.Gate.Secrets().Mask(content.Content) // a reload may have added one during a hold
		content.Receipt, content.Content, content.Redacted = receipt, masked, content.Redacted || !bytes.Equal(masked, content.Content)
		return content, nil
	})
	if !ok {
		return
	}
	content.Truncated = length != asked.Length && content.Size-asked.Offset > length
	if asked.Offset == 0 && int64(len(content.Content)) == content.Size && !content.Redacted {
		digest := sha256.Sum256(content.Content)
		content.SHA256 = hex.EncodeToString(digest[:])
	}
	web.Reply(c, content)
}

func (s *Service) stat(c *web.APICall) {
	asked, ok := web.Decode[agentapi.FileStat](c)
	if !ok {
		return
	}
	job, path := fileJob(c, "stat", files.Stat, asked.Path, files.Facts{})
	if entry, receipt, ok := Do(s, c, job, resources.Stat, &path); ok {
		web.Reply(c, agentapi.FileInfo{Receipt: receipt, FileEntry: entry})
	}
}

func (s *Service) list(c *web.APICall) {
	asked, ok := web.Decode[agentapi.FileList](c)
	if !ok {
		return
	}
	job, path := fileJob(c, "list", files.List, asked.Path, files.Facts{})
	if asked.Depth < 0 {
		job.object(errors.New("a depth cannot be negative"))
	}
	job.Action.Params = []string{fmt.Sprint("depth=", max(1, asked.Depth))}
	s.find(c, job, resources.Search{Folder: path, Depth: asked.Depth}, asked.After)
}

func (s *Service) glob(c *web.APICall) {
	asked, ok := web.Decode[agentapi.FileGlob](c)
	if !ok {
		return
	}
	var search resources.Search
	name, pattern, err := files.Split(asked.Pattern)
	if err == nil {
		search.Folder, search.Glob, err = files.SplitGlob(pattern)
	}
	job, _ := fileJob(c, "glob", files.List, name+"/"+search.Folder, files.Facts{})
	job.Action.Text, job.Action.Problem = fmt.Sprintf("glob %.5000s", asked.Pattern), cmp.Or(err, job.Action.Problem)
	s.find(c, job, search, asked.After)
}

func (s *Service) find(c *web.APICall, job *Job, search resources.Search, after string) {
	if !roomForReply(c) {
		return
	}
	if after != "" {
		var err error
		_, search.After, err = files.Split(after)
		job.object(err)
		job.Action.Params = append(job.Action.Params, "after="+search.After)
	}
	found, receipt, ok := Do(s, c, job, resources.Find, &search)
	if !ok {
		return
	}
	for i := range found.Entries {
		found.Entries[i].Path = c.Gate.Redact(found.Entries[i].Path)
	}
	found.Receipt, found.Next = receipt, c.Gate.Redact(found.Next)
	web.Reply(c, found)
}
