package gateway

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"

	"github.com/wirelatch/wirelatch/credentials/kubeconfig"
	"github.com/wirelatch/wirelatch/internal/config"
)

// openKubeconfig returns nil for an endpoint that has none.
func (g *Gate) openKubeconfig(ctx context.Context, endpoint *config.Endpoint) (*kubeconfig.Cluster, error) {
	if endpoint.Kubernetes == nil || endpoint.Kubernetes.Kubeconfig == nil {
		return nil, nil
	}
	return endpoint.Kubernetes.Kubeconfig.Open(ctx, &g.keeper)
}

// hosts are the endpoint's own, or the one that its kubeconfig names now.
func (p *Permit) hosts(ctx context.Context) ([]config.Host, error) {
	cluster, err := p.gate.openKubeconfig(ctx, p.endpoint)
	if err != nil || cluster == nil {
		return p.endpoint.Hosts, err
	}
	return []config.Host{config.ServerHost(cluster.Server)}, nil
}

// trustKubeconfig makes settings expect the server that the endpoint's
// kubeconfig describes, if it has one.
func (p *Permit) trustKubeconfig(settings *tls.Config) error {
	cluster, err := p.gate.openKubeconfig(context.Background(), p.endpoint)
	if err != nil || cluster == nil {
		return err
	}
	if settings.ServerName = cluster.ServerName; len(cluster.Authority) == 0 {
		return nil
	}
	if settings.RootCAs = x509.NewCertPool(); !settings.RootCAs.AppendCertsFromPEM(cluster.Authority) {
		return errors.New("the kubeconfig's certificate-authority holds no PEM certificate")
	}
	return nil
}
