package credentials

import (
	"bytes"
	"crypto"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/wirelatch/wirelatch/internal/atomicfile"
)

// A Folder keeps [Keys] as files that only their owner can read.
type Folder string

// Place implements [Keys].
func (f Folder) Place(name string) string { return filepath.Join(string(f), name) }

// Load implements [Keys].
func (f Folder) Load(name string, generate func() ([]byte, error)) ([]byte, error) {
	return readKeyFile(f.Place(name), generate)
}

// Replace implements [Keys].
func (f Folder) Replace(name string, content []byte) error {
	return atomicfile.Write(f.Place(name), content, 0o600)
}

// readKeyFile returns the file at path, first filling it from generate if it
// does not exist. Processes that race all get the winner's key.
func readKeyFile(path string, generate func() ([]byte, error)) ([]byte, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		if err := createKeyFile(path, generate); err != nil {
			return nil, fmt.Errorf("creating %s: %w", path, err)
		}
	case err != nil:
		return nil, err
	case info.Mode().Perm()&0o006 != 0:
		return nil, fmt.Errorf("%s is a private key that every user can reach; run chmod 600 on it", path)
	}
	content, err := os.ReadFile(path)
	return bytes.TrimPrefix(content, []byte("\ufeff")), err
}

func createKeyFile(path string, generate func() ([]byte, error)) error {
	content, err := generate()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	if err := atomicfile.Create(path, content, 0o600); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

func encodePrivateKey(key crypto.Signer) ([]byte, error) {
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), nil
}

func errUnusableKey(path string, cause error) error {
	return fmt.Errorf("%s: %w; restore it, or delete it and give every agent a new `wirelatch env`", path, cause)
}
