package webhook

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/wirelatch/wirelatch/approvals"
)

const (
	signatureHeader = "Webhook-Signature"

	// replyPrefix keeps a request's own signature from fitting a reply.
	replyPrefix = "reply_"

	minKeyBytes = 24
)

type key []byte

func readKey(ctx context.Context, desk approvals.Desk) (key, error) {
	secret, err := desk.Secret(ctx, Secret)
	if err != nil {
		return nil, err
	}
	decoded, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, "whsec_"))
	if err != nil || len(decoded) < minKeyBytes {
		return nil, fmt.Errorf("the webhook's secret must be %d or more random bytes in base64; make one with `openssl rand -base64 32`", minKeyBytes)
	}
	return decoded, nil
}

func (k key) sign(id, timestamp string, content []byte) string {
	mac := hmac.New(sha256.New, k)
	fmt.Fprintf(mac, "%s.%s.", id, timestamp)
	mac.Write(content)
	return "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

// verify accepts any one of several signatures, so that a secret can be rotated.
func (k key) verify(signatures, id, timestamp string, content []byte) bool {
	want := []byte(k.sign(id, timestamp, content))
	return slices.ContainsFunc(strings.Fields(signatures), func(got string) bool { return hmac.Equal([]byte(got), want) })
}
