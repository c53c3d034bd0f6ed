package cli

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

// LoadKey reads a private key in OpenSSH's form or in PEM. For one that has a
// passphrase, and for a .pub file, ssh-agent signs.
func LoadKey(path string) (ssh.Signer, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	content = bytes.TrimPrefix(content, []byte("\ufeff"))
	signer, err := ssh.ParsePrivateKey(content)
	if err == nil {
		return signer, nil
	}
	public, _, _, _, _ := ssh.ParseAuthorizedKey(content)
	if locked, ok := errors.AsType[*ssh.PassphraseMissingError](err); ok {
		public = locked.PublicKey
	}
	if public == nil {
		return nil, fmt.Errorf("%s is not a key that can be read here (%w); add it with ssh-add, and name its .pub file", path, err)
	}
	if signer, err = agentSigner(public); err != nil {
		return nil, fmt.Errorf("%s needs ssh-agent to sign with it; add the private key with ssh-add (%w)", path, err)
	}
	return signer, nil
}

// agentSigner keeps its connection for as long as the command runs.
func agentSigner(public ssh.PublicKey) (ssh.Signer, error) {
	conn, err := net.Dial("unix", os.Getenv("SSH_AUTH_SOCK")) //nolint:gosec // the user's own agent
	if err != nil {
		return nil, err
	}
	signers, err := agent.NewClient(conn).Signers()
	for _, signer := range signers {
		if bytes.Equal(signer.PublicKey().Marshal(), public.Marshal()) {
			return signer, nil
		}
	}
	return nil, errors.Join(errors.New("the agent does not have it"), err, conn.Close())
}
