package kubeconfig

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"net/url"

	"github.com/wirelatch/wirelatch/credentials"
)

// Credential returns the file's login, under a name of the caller's choosing.
func (f *File) Credential(name string) credentials.Credential {
	return credentials.Credential{Name: name, HTTP: f, Certificate: f.certificate}
}

// Check implements [credentials.RequestSigner]. Sign replaces whatever is there.
func (f *File) Check(*http.Request) error { return nil }

// Sign implements [credentials.RequestSigner]. It also addresses the request,
// so that a login and its server come from the same reading of the file.
func (f *File) Sign(keeper *credentials.Keeper, request *http.Request) error {
	cluster, err := f.Open(request.Context(), keeper)
	if err != nil {
		return err
	}
	Address(request, cluster.Server)
	token, err := cluster.storedToken(request.Context(), keeper)
	if err == nil && token == "" && cluster.exec != nil {
		var issued login
		issued, err = cluster.exec.login(request.Context(), keeper)
		token = issued.Token
	}
	if err != nil {
		return err
	}
	request.Header.Del("Authorization")
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	// The endpoint's own impersonation, which is already there, comes first.
	if user := cluster.user; user.Impersonate != "" && request.Header.Get("Impersonate-User") == "" {
		request.Header.Set("Impersonate-User", user.Impersonate)
		request.Header["Impersonate-Group"] = user.ImpersonateGroups
		if user.ImpersonateUID != "" {
			request.Header.Set("Impersonate-Uid", user.ImpersonateUID)
		}
		for key, values := range user.ImpersonateUserExtra {
			request.Header[http.CanonicalHeaderKey("Impersonate-Extra-"+url.QueryEscape(key))] = values
		}
	}
	return nil
}

// storedToken is "" if the file has none, or leaves it to a plugin.
func (c *Cluster) storedToken(ctx context.Context, keeper *credentials.Keeper) (string, error) {
	if c.user.TokenFile == "" && c.user.Token != "" {
		return keeper.Remember(c.user.Token).Reveal(), nil
	}
	return c.read(ctx, keeper, nil, c.user.TokenFile)
}

// read returns what the file gives in place, or else at a path, or else "".
func (c *Cluster) read(ctx context.Context, keeper *credentials.Keeper, inPlace []byte, path string) (string, error) {
	if len(inPlace) > 0 || path == "" {
		return string(inPlace), nil
	}
	secret, err := keeper.Read(ctx, credentials.File(c.resolve(path)))
	return secret.Reveal(), err
}

func (f *File) certificate(ctx context.Context, keeper *credentials.Keeper) (*tls.Certificate, error) {
	cluster, err := f.Open(ctx, keeper)
	if err != nil {
		return nil, err
	}
	var (
		own                 login
		certError, keyError error
	)
	own.Certificate, certError = cluster.read(ctx, keeper, cluster.user.ClientCertificateData, cluster.user.ClientCertificate)
	own.Key, keyError = cluster.read(ctx, keeper, cluster.user.ClientKeyData, cluster.user.ClientKey)
	if err = errors.Join(certError, keyError); err == nil && own.Certificate == "" && cluster.exec != nil {
		own, err = cluster.exec.login(ctx, keeper)
	}
	if err != nil || own.Certificate == "" {
		return &tls.Certificate{}, err // which is how TLS says "none"
	}
	pair, err := tls.X509KeyPair([]byte(own.Certificate), []byte(own.Key))
	return &pair, err
}
