package backend

import (
	"context"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/wirelatch/wirelatch/credentials"
	"github.com/wirelatch/wirelatch/internal/access"
	"github.com/wirelatch/wirelatch/internal/config"
)

const codePrefix = "wlb_"

// A Code is all that a machine needs to join a gateway, once.
type Code struct {
	Name       string            `json:"n"`
	Gateway    string            `json:"g"`
	GatewayKey ed25519.PublicKey `json:"k"`
	Invitation string            `json:"i"`
}

// NewCode wraps an invitation for a backend that will dial the address.
func NewCode(ctx context.Context, settings config.Settings, name, address, invitation string) (string, error) {
	identity, err := access.With(ctx, settings, func(s access.Store, _ context.Context) (*credentials.Identity, error) {
		return credentials.LoadIdentity(s.Keys)
	})
	if err != nil {
		return "", err
	}
	encoded, err := json.Marshal(Code{Name: name, Gateway: address, GatewayKey: identity.Public, Invitation: invitation})
	return codePrefix + base64.RawURLEncoding.EncodeToString(encoded), err
}

// ParseCode reads what [NewCode] returned.
func ParseCode(text string) (code Code, err error) {
	encoded, err := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(strings.TrimSpace(text), codePrefix))
	if err != nil || json.Unmarshal(encoded, &code) != nil || code.Invitation == "" {
		return code, errors.New("that is not a whole code; copy it again from what `wirelatch backend add` printed")
	}
	return code, nil
}

// DefaultConfigPath is where a backend's configuration is, unless another is named.
func DefaultConfigPath() (string, error) {
	dir, err := os.UserConfigDir()
	if err != nil {
		return "", fmt.Errorf("%w; name the backend's configuration with -c", err)
	}
	return filepath.Join(dir, "wirelatch", "backend.hcl"), nil
}

// Join writes the configuration of a backend with the roots, each NAME=FOLDER.
// It replaces none, but one that is there already may do.
func Join(path string, code Code, roots []string, readOnly bool) error {
	text, err := render(code, roots, readOnly)
	if err != nil {
		return err
	}
	if _, err := config.Parse([]config.File{{Path: path, Text: text}}); err != nil {
		return fmt.Errorf("nothing was written, since it would not load:\n%w", err)
	}
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		return os.WriteFile(path, []byte(text), 0o600)
	}
	if old, _ := os.ReadFile(path); string(old) == text {
		return nil
	}
	cfg, err := config.Load(path)
	switch {
	case err != nil:
		return err
	case cfg.Backend == nil || cfg.Backend.Name != code.Name || !cfg.Backend.GatewayKey.Equal(code.GatewayKey):
		return fmt.Errorf("%s is not the configuration of backend %q of this gateway, and joining replaces nothing; name a new file with -c", path, code.Name)
	case len(roots) > 0 || readOnly:
		return fmt.Errorf("%s already says what this backend offers; edit that, and leave out --root and --read-only", path)
	case cfg.Backend.Gateway != code.Gateway:
		return fmt.Errorf("%s has another address for the gateway; change it there to %s", path, code.Gateway)
	}
	return nil
}

const heading = `# What this machine offers. The gateway's rules can narrow that, but never widen
# it. A change to an endpoint counts from the next call on.

`

func render(code Code, roots []string, readOnly bool) (string, error) {
	file := hclwrite.NewFile()
	block := func(typ string, labels ...string) *hclwrite.Body {
		defer file.Body().AppendNewline()
		return file.Body().AppendNewBlock(typ, labels).Body()
	}
	block("gateway").SetAttributeValue("state_dir", cty.StringVal("backend-state"))
	backend := block("backend", code.Name)
	backend.SetAttributeValue("gateway", cty.StringVal(code.Gateway))
	backend.SetAttributeValue("gateway_key", cty.StringVal(base64.RawURLEncoding.EncodeToString(code.GatewayKey)))
	for _, root := range roots {
		name, folder, err := parseRoot(root)
		if err != nil {
			return "", err
		}
		endpoint := block("endpoint", "files", name)
		endpoint.SetAttributeValue("root", cty.StringVal(folder))
		if readOnly {
			endpoint.SetAttributeValue("read_only", cty.True)
		}
	}
	return heading + strings.TrimSuffix(string(file.Bytes()), "\n"), nil
}

func parseRoot(root string) (name, folder string, err error) {
	name, folder, _ = strings.Cut(root, "=")
	if folder == "" {
		return "", "", fmt.Errorf("--root %s lacks a name or a folder; write it as in --root work=~/projects", root)
	}
	if rest, inHome := strings.CutPrefix(folder+"/", "~/"); inHome { // which shells leave alone after an =
		home, err := os.UserHomeDir()
		if err != nil {
			return "", "", err
		}
		folder = filepath.Join(home, rest)
	}
	if info, err := os.Stat(folder); err != nil || !info.IsDir() {
		return "", "", fmt.Errorf("--root %s: there is no such folder on this machine", root)
	}
	folder, err = filepath.Abs(folder)
	return name, folder, err
}
