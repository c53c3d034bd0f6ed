package credentials

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A Source says where a secret is kept.
type Source interface {
	// String names the source, as the configuration does. Equal names are the
	// same secret.
	fmt.Stringer

	// Fetch reads the secret and says how long it may be reused. Its error
	// never contains the secret.
	Fetch(ctx context.Context) (value string, keep time.Duration, err error)
}

// Env is a variable in the gateway's environment.
type Env string

func (e Env) String() string { return fmt.Sprintf("env(%q)", string(e)) }

// Fetch implements [Source].
func (e Env) Fetch(context.Context) (string, time.Duration, error) {
	value := os.Getenv(string(e))
	if value == "" {
		return "", 0, fmt.Errorf("it is empty; set %s where the gateway runs", string(e))
	}
	return value, time.Hour, nil
}

// File is the path of a file that holds a secret.
type File string

func (f File) String() string { return fmt.Sprintf("file(%q)", string(f)) }

// Fetch implements [Source]. The file is soon read again, so that it can be
// rotated without a restart.
func (f File) Fetch(context.Context) (string, time.Duration, error) {
	content, err := os.ReadFile(string(f))
	if err == nil {
		content, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	}
	return trimEnd(content), time.Second, err
}

// trimEnd drops the spaces and blank lines that nobody sees after a secret.
func trimEnd(text []byte) string { return strings.TrimRight(string(text), " \t\r\n") }
