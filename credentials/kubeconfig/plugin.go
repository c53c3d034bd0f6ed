package kubeconfig

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	protocol "k8s.io/client-go/pkg/apis/clientauthentication/v1"
	api "k8s.io/client-go/tools/clientcmd/api/v1"

	"github.com/wirelatch/wirelatch/credentials"
)

const (
	// keptWithoutExpiry is how long a login is used when its plugin does not say.
	keptWithoutExpiry = 5 * time.Minute

	// renewedEarly allows for clocks that differ, and for requests on their way.
	renewedEarly = time.Minute
)

// A plugin is a program that prints a login, such as aws eks get-token. It is a
// [credentials.Source], so the keeper runs it once for all who wait.
type plugin struct {
	name    string
	command string
	args    []string
	env     []string
}

// A login is what a plugin prints as its status.
type login struct {
	Token       string    `json:"token"`
	Certificate string    `json:"clientCertificateData"`
	Key         string    `json:"clientKeyData"`
	Expires     time.Time `json:"expirationTimestamp"`
}

func newPlugin(c *Cluster, cluster *api.Cluster) (*plugin, error) {
	given := c.user.Exec
	if given.InteractiveMode == api.AlwaysExecInteractiveMode {
		return nil, errors.New("its exec plugin needs a terminal, which the gateway does not have")
	}
	p := &plugin{command: given.Command, args: given.Args}
	if strings.ContainsRune(p.command, os.PathSeparator) {
		p.command = c.resolve(p.command)
	}
	asked := protocol.ExecCredential{TypeMeta: meta.TypeMeta{Kind: "ExecCredential", APIVersion: given.APIVersion}}
	if given.ProvideClusterInfo {
		asked.Spec.Cluster = &protocol.Cluster{Server: cluster.Server, TLSServerName: cluster.TLSServerName, CertificateAuthorityData: c.Authority}
		for _, extension := range cluster.Extensions {
			if extension.Name == "client.authentication.k8s.io/exec" {
				asked.Spec.Cluster.Config = extension.Extension
			}
		}
	}
	info, err := json.Marshal(asked)
	for _, variable := range given.Env {
		p.env = append(p.env, variable.Name+"="+variable.Value)
	}
	p.env = append(p.env, "KUBERNETES_EXEC_INFO="+string(info))
	// Arguments and variables tell plugins apart, and may be secret.
	digest := sha256.Sum256(fmt.Appendf(nil, "%q %q", p.args, p.env))
	p.name = fmt.Sprintf("exec plugin %s (%x)", p.command, digest[:8])
	return p, err
}

func (p *plugin) String() string { return p.name }

// Fetch implements [credentials.Source]. What the program prints stays out of
// its errors, since it may hold a secret that the keeper has yet to learn.
func (p *plugin) Fetch(ctx context.Context) (string, time.Duration, error) {
	command := exec.CommandContext(ctx, p.command, p.args...)
	command.Env, command.WaitDelay = append(os.Environ(), p.env...), time.Second
	output, err := command.Output()
	if err != nil {
		return "", 0, fmt.Errorf("%w; to see why, run kubectl with this kubeconfig as the gateway's user", err)
	}
	issued, err := parseLogin(string(output))
	if err != nil || issued.Expires.IsZero() {
		return string(output), keptWithoutExpiry, err
	}
	// Some plugins hand out the same token until its last moment.
	left := time.Until(issued.Expires)
	return string(output), max(left-renewedEarly, left/2, time.Second), nil
}

func parseLogin(output string) (login, error) {
	var printed struct {
		Status login `json:"status"`
	}
	if json.Unmarshal([]byte(output), &printed) != nil || printed.Status.Token+printed.Status.Certificate == "" {
		return login{}, errors.New("it did not print an ExecCredential with a token or a client certificate")
	}
	return printed.Status, nil
}

func (p *plugin) login(ctx context.Context, keeper *credentials.Keeper) (login, error) {
	output, err := keeper.Read(ctx, p)
	if err != nil {
		return login{}, err
	}
	issued, err := parseLogin(output.Reveal())
	if issued.Token != "" {
		keeper.Remember(issued.Token)
	}
	return issued, err
}
