package resource

import (
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/gateway/web"
	"github.com/wirelatch/wirelatch/internal/agentapi"
	"github.com/wirelatch/wirelatch/parsers/argv"
	"github.com/wirelatch/wirelatch/parsers/files"
	"github.com/wirelatch/wirelatch/policy"
	"github.com/wirelatch/wirelatch/resources"
	"github.com/wirelatch/wirelatch/resources/git"
	"github.com/wirelatch/wirelatch/resources/process"
)

// maxGitAdmissions bounds how often a command is judged again, with the files that it turned out to change.
const maxGitAdmissions = 3

// ProgramRoutes are the calls for git and tools.
func (s *Service) ProgramRoutes() web.Routes {
	tools := &tools{Service: s}
	return web.Routes{
		"POST " + agentapi.GitPath:      s.git,
		"POST " + agentapi.ToolRunPath:  tools.run,
		"POST " + agentapi.ToolListPath: listTools,
	}
}

// programJob is a command line with its input, which an approver is shown.
func programJob(protocol string, line []string, stdin []byte) *Job {
	job := &Job{Body: NewBody(stdin)}
	job.Protocol, job.Action.Text = protocol, argv.Quote(argv.Mask(line))
	if len(stdin) > 0 {
		job.Action.Params = []string{fmt.Sprint("stdin_bytes=", len(stdin)), "stdin_sha256=" + job.Body.SHA256}
	}
	job.Describe = func(wait *gateway.Wait) error {
		wait.Body = stdin
		for _, word := range line {
			wait.Exact = append(wait.Exact, []byte(word))
		}
		return nil
	}
	return job
}

func replyWithOutput(c *web.APICall, result process.Result, receipt agentapi.Receipt, redact func(string) string) {
	output := result.Output(redact)
	output.Receipt = receipt
	web.Reply(c, output)
}

func (s *Service) git(c *web.APICall) {
	asked, ok := web.Decode[agentapi.GitCall](c)
	if !ok {
		return
	}
	job := programJob("git", slices.Concat([]string{"git", asked.Repository}, asked.Args), asked.Stdin)
	order := git.Job{Args: asked.Args}
	if job.Endpoint, order.Repository, job.Action.Problem = Locate(c, asked.Repository); job.Action.Problem == nil {
		if err := s.readGit(c, job, &order); err != nil {
			fail(c, err)
			return
		}
	}
	for range maxGitAdmissions {
		reply, receipt, ok := Do(s, c, job, git.Run, &order)
		if !ok {
			return
		}
		if len(reply.Unpermitted) == 0 {
			replyWithOutput(c, reply.Result, receipt, c.Gate.Redact)
			return
		}
		for _, path := range reply.Unpermitted {
			job.Action.Effects = append(job.Action.Effects, files.Effect(files.Write, path, files.Facts{}))
		}
	}
	c.Fail(http.StatusConflict, "the files that this command would change keep changing", "Run it again.")
}

// readGit gives the job its effects or its problem. An error is the backend's.
func (s *Service) readGit(c *web.APICall, job *Job, order *git.Job) error {
	command, err := argv.ParseGit(order.Args)
	if job.object(err); err != nil {
		return nil
	}
	target := files.Target(order.Repository)
	if command.Verb != argv.GitRead && mayUse(c, job, command.Verb, target) {
		order.Scope, err = Prepare(s, c, job, "find the refs of "+job.Action.Text, git.Resolve, *order)
		if failure, ok := errors.AsType[*resources.Error](err); ok && failure.Status < http.StatusInternalServerError {
			job.object(errors.New(failure.Message + ". " + failure.Hint))
		} else if err != nil {
			return err
		}
	}
	job.Action.Effects = command.Effects(target, order.Scope)
	if order.Scope.Remote != "" {
		job.Action.Params = append(job.Action.Params, "remote="+order.Scope.Remote)
	}
	for _, ref := range order.Scope.Refs {
		if ref.Name != "" {
			job.Action.Params = append(job.Action.Params, ref.String())
		}
	}
	return nil
}

// mayUse reports whether some ref could make the verb allowed or held. If not, the
// repository is not looked at, and so its refusal tells nothing about it.
func mayUse(c *web.APICall, job *Job, verb policy.Verb, target policy.Target) bool {
	action := policy.Action{Agent: c.Identity.Agent, Profiles: c.Identity.Profiles, Endpoint: job.Endpoint.Name, Effects: []policy.Effect{{Verb: verb, Target: target, Facts: files.Facts{}}}}
	d := c.Gate.Config().Policy.Decide(&action)
	return d.Verdict != policy.Deny || d.Rule != nil && (d.Rule.When != nil || d.Rule.Require != nil)
}
