package credentials

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// ErrUnavailable marks a source that is down, as opposed to misconfigured. The
// gateway may start without it: whatever needs it is denied until it is back.
var ErrUnavailable = errors.New("unavailable for now")

// Vault is a field of a secret in a KV engine, of either version. The server and
// the login come from the same variables and file as for the vault command.
type Vault struct {
	Path, Field string
	Refresh     time.Duration // 10 s if zero
	Egress      Egress
}

func (v Vault) String() string {
	if v.Refresh != 0 {
		return fmt.Sprintf("vault(%q, %q) every %v", v.Path, v.Field, v.Refresh)
	}
	return fmt.Sprintf("vault(%q, %q)", v.Path, v.Field)
}

// Fetch implements [Source].
func (v Vault) Fetch(ctx context.Context) (string, time.Duration, error) {
	fields, err := v.fields(ctx)
	if err != nil {
		return "", 0, err
	}
	raw, ok := fields[v.Field]
	if !ok {
		return "", 0, fmt.Errorf("the secret has no such field; it has %q", slices.Sorted(maps.Keys(fields)))
	}
	var value string
	if json.Unmarshal(raw, &value) != nil {
		value = string(raw) // a number, or a key file stored as an object
	}
	return value, cmp.Or(v.Refresh, 10*time.Second), nil
}

func (v Vault) fields(ctx context.Context) (fields map[string]json.RawMessage, err error) {
	var mount struct {
		Path, Type string
		Options    struct{ Version string }
	}
	if err := v.get(ctx, "sys/internal/ui/mounts/"+v.Path, &mount); err != nil {
		return nil, err
	}
	if mount.Type != "kv" && mount.Type != "generic" {
		return nil, fmt.Errorf("%s is an engine of type %s, and only kv can be read; try command(...)", mount.Path, mount.Type)
	}
	if mount.Options.Version != "2" {
		err := v.get(ctx, v.Path, &fields)
		return fields, err
	}
	// Both the command's spelling and the API's, which has data/ already, are in use.
	name := strings.TrimPrefix(strings.TrimPrefix(v.Path, mount.Path), "data/")
	var version struct{ Data map[string]json.RawMessage }
	err = v.get(ctx, mount.Path+"data/"+name, &version)
	return version.Data, err
}

func (v Vault) get(ctx context.Context, path string, data any) error {
	request, err := vaultRequest(ctx, path)
	if err != nil {
		return err
	}
	client, err := v.Egress.Client()
	if err != nil {
		return fmt.Errorf("VAULT_CACERT: %w", err)
	}
	response, err := client.Do(request)
	if err != nil {
		if network := new(net.OpError); (errors.As(err, &network) && network.Op != "remote error") || os.IsTimeout(err) {
			return fmt.Errorf("%w: %w", ErrUnavailable, err)
		}
		return err
	}
	defer response.Body.Close()
	switch status := response.StatusCode; {
	case status == http.StatusForbidden:
		return errors.New("permission denied; check the path, and that VAULT_TOKEN is valid and may read it")
	case status == http.StatusNotFound:
		return errors.New("there is no secret at that path")
	case status >= 500 || status == http.StatusTooManyRequests:
		return fmt.Errorf("%w: status %d from Vault, which may be sealed", ErrUnavailable, status)
	case status != http.StatusOK:
		return fmt.Errorf("status %d from Vault; check that VAULT_ADDR leads to the active server", status)
	}
	if json.NewDecoder(io.LimitReader(response.Body, maxAnswer)).Decode(&struct{ Data any }{data}) != nil {
		return errors.New("the answer is not Vault's; check VAULT_ADDR")
	}
	return nil
}

func vaultRequest(ctx context.Context, path string) (*http.Request, error) {
	server, err := url.Parse(os.Getenv("VAULT_ADDR"))
	if err != nil || server.Host == "" {
		return nil, errors.New("set VAULT_ADDR where the gateway runs, as in https://vault.internal:8200")
	}
	server.Path = strings.TrimSuffix(server.Path, "/") + "/v1/" + path
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, server.String(), nil) //nolint:gosec // the operator's own server
	if err != nil {
		return nil, err
	}
	token := os.Getenv("VAULT_TOKEN")
	if home, err := os.UserHomeDir(); token == "" && err == nil {
		token, _, _ = File(filepath.Join(home, ".vault-token")).Fetch(ctx) // behind Vault Proxy there is none
	}
	for name, value := range map[string]string{"X-Vault-Request": "true", "X-Vault-Token": token, "X-Vault-Namespace": os.Getenv("VAULT_NAMESPACE")} {
		if value = strings.TrimSpace(value); value != "" {
			request.Header.Set(name, value)
		}
	}
	return request, nil
}
