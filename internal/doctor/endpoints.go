package doctor

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"os"
	"os/exec"

	"github.com/wirelatch/wirelatch/agent/execgate"
	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/gateway/kube"
	"github.com/wirelatch/wirelatch/internal/config"
)

// endpointChecks are by kind.
var endpointChecks = map[string]func(context.Context, *patient, *config.Endpoint) []Finding{
	"postgres":   checkPostgres,
	"http":       checkHTTP,
	"kubernetes": checkKubernetes,
	"files":      checkFiles,
	"tool":       checkTool,
	"exec":       checkExec,
}

func checkEndpoints(ctx context.Context, p *patient) []Finding {
	return each(p.config.Endpoints, func(endpoint *config.Endpoint) []Finding {
		check := endpointChecks[endpoint.Kind]
		switch _, err := endpoint.Roots(); {
		case err != nil:
			return []Finding{found(Failed, "%v", err).mend("Name a PEM file with the certificate of the server's authority.")}
		case endpoint.Backend != "":
			return []Finding{found(Skipped, "backend %q serves it, on its own machine", endpoint.Backend)}
		case check == nil:
			return []Finding{found(Skipped, "an endpoint of kind %s has no check", endpoint.Kind)}
		case p.lacks(ctx, endpoint.Credential):
			return untried()
		}
		return check(ctx, p, endpoint)
	})
}

// unreachable explains a failure to get an answer from an upstream.
func unreachable(endpoint *config.Endpoint, err error) Finding {
	finding, at := found(Failed, "%v", err), config.Position(endpoint.At)
	switch {
	case errors.As(err, new(x509.UnknownAuthorityError)):
		return finding.mend("Name the authority that signed the server's certificate in ca_file, at %s.", at)
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return finding.mend("Use a name that the server's certificate has, at %s, or renew the certificate.", at)
	case errors.As(err, new(*net.DNSError)):
		return finding.mend("Check the host's name at %s, and this machine's DNS.", at)
	case errors.Is(err, gateway.ErrForbiddenAddress):
		return finding.mend("Give the upstream's own address at %s.", at)
	case errors.Is(err, gateway.ErrUpstreamProxy):
		return finding.mend("Check upstream_proxy and its credential at %s.", at)
	}
	return finding.mend("Check the address at %s, that the server runs, and that no firewall is in the way.", at)
}

func refusedLogin(credential *config.Credential, err error) Finding {
	return found(Failed, "%v", err).mend("Correct or renew the credential at %s.", config.Position(credential.At))
}

func checkKubernetes(ctx context.Context, p *patient, endpoint *config.Endpoint) []Finding {
	if file := endpoint.Kubernetes.Kubeconfig; file != nil {
		if _, err := file.Open(ctx, p.examiner.Keeper()); err != nil {
			return []Finding{refusedLogin(endpoint.Credential, err)}
		}
	}
	if err := p.trySigning(ctx, endpoint.Credential); err != nil {
		return []Finding{refusedLogin(endpoint.Credential, err)}
	}
	administrator, err := kube.MayDoAnything(ctx, p.examiner.Permit(endpoint), endpoint)
	status, answered := errors.AsType[kube.LoginError](err)
	switch {
	case status == http.StatusForbidden && endpoint.Kubernetes.Impersonate != "":
		return []Finding{found(Failed, "%v", err).mend("Give the login the verb impersonate on %q and its groups.", endpoint.Kubernetes.Impersonate)}
	case answered && (status == http.StatusUnauthorized || status == http.StatusForbidden):
		return []Finding{refusedLogin(endpoint.Credential, err)}
	case err != nil:
		return []Finding{unreachable(endpoint, err)}
	case administrator:
		return []Finding{found(Warning, "it logs in as an administrator of the whole cluster, so the policy is all that limits an agent").
			mend("Use a service account that has only what the rules allow, or set impersonate.")}
	}
	return []Finding{found(Passed, "it logs in, and not as the cluster's administrator")}
}

func checkFiles(_ context.Context, _ *patient, endpoint *config.Endpoint) []Finding {
	if endpoint.Files.OnAgent {
		return []Finding{found(Skipped, "its root is on the agent's machine")}
	}
	root, err := os.OpenRoot(endpoint.Files.Root)
	if err != nil {
		return []Finding{found(Failed, "%v", err).mend("Set root, at %s, to a folder that the gateway's user can read.", config.Position(endpoint.At))}
	}
	root.Close()
	return []Finding{found(Passed, "%s can be read", endpoint.Files.Root)}
}

func checkTool(_ context.Context, _ *patient, endpoint *config.Endpoint) []Finding {
	program, err := exec.LookPath(endpoint.Tool.Command[0])
	if err != nil {
		return []Finding{found(Failed, "%v", err).mend("Install it, or give its whole path in command, at %s.", config.Position(endpoint.At))}
	}
	return []Finding{found(Passed, "its program is %s", program)}
}

// checkExec only warns, since agents may run on other machines than this.
func checkExec(context.Context, *patient, *config.Endpoint) []Finding {
	if err := execgate.Supported(); err != nil {
		return []Finding{found(Warning, "its agents cannot be run on this machine: %v", err)}
	}
	return []Finding{found(Passed, "this kernel can gate commands under `wirelatch run`")}
}
