package kubeconfig

import (
	"context"
	"encoding/json"
	"errors"
	"os"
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
type plugin struct{ credentials.Command }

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
	program := given.Command
	if strings.ContainsRune(program, os.PathSeparator) {
		program = c.resolve(program)
	}
	p := &plugin{credentials.Command{Args: append([]string{program}, given.Args...), Egress: c.egress}}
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
		p.Env = append(p.Env, variable.Name+"="+variable.Value)
	}
	p.Env = append(p.Env, "KUBERNETES_EXEC_INFO="+string(info))
	return p, err
}

// Fetch implements [credentials.Source], keeping the login for as long as it says.
func (p *plugin) Fetch(ctx context.Context) (string, time.Duration, error) {
	output, _, err := p.Command.Fetch(ctx)
	if err != nil {
		return "", 0, err
	}
	issued, err := parseLogin(output)
	if err != nil || issued.Expires.IsZero() {
		return output, keptWithoutExpiry, err
	}
	// Some plugins hand out the same token until its last moment.
	left := time.Until(issued.Expires)
	return output, max(left-renewedEarly, left/2, time.Second), nil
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
