package console

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/wirelatch/wirelatch/approvals"
	"github.com/wirelatch/wirelatch/audit"
	"github.com/wirelatch/wirelatch/gateway"
)

const (
	signedPrefix = "/signed"
	signedScheme = "Wirelatch "

	rememberedNonces = 1 << 14
)

type signerKey struct{}

// SignedAPI serves holds, under /signed/, to terminals on other machines. It has
// no sessions: each request, and each answer, is signed by a person's key.
func SignedAPI(gate *gateway.Gate) http.Handler {
	api := http.StripPrefix(signedPrefix, holdsAPI(gate, approvals.ViaKey, func(r *http.Request, hold approvals.Hold) bool {
		return gate.Config().MayAnswer(r.Context().Value(signerKey{}).(string), hold.Agent) == nil
	}))
	seen, _ := lru.New[string, struct{}](rememberedNonces) // it fails only for a size below 1
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		signature, err := readSignature(r)
		var account string
		if err == nil {
			account, err = signature.Check(requestStatement(r, signature), gate.VerifyKey)
		}
		if err == nil {
			if replayed, _ := seen.ContainsOrAdd(signature.Nonce, struct{}{}); replayed {
				err = errors.New("this signed request has been made before")
			}
		}
		if err != nil {
			host, _, _ := net.SplitHostPort(r.RemoteAddr)
			gate.Note(r.Context(), audit.EventLoginFailed, host, err.Error())
			http.Error(w, err.Error(), http.StatusUnauthorized)
			return
		}
		w.Header().Set("Cache-Control", "no-store")
		api.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), signerKey{}, gate.Config().PersonOf(account))))
	})
}

func requestStatement(r *http.Request, signature *approvals.Signature) []byte {
	return fmt.Appendf(nil, "wirelatch-request-v1 %s %q %q nonce=%s expires=%d", r.Method, r.Host, r.URL.RequestURI(), signature.Nonce, signature.Expires.Unix())
}

func readSignature(r *http.Request) (*approvals.Signature, error) {
	var signature approvals.Signature
	encoded, ok := strings.CutPrefix(r.Header.Get("Authorization"), signedScheme)
	decoded, err := base64.StdEncoding.DecodeString(encoded)
	if !ok || err != nil || json.Unmarshal(decoded, &signature) != nil {
		return nil, errors.New("the request is not signed; use `wirelatch holds --gateway URL --key FILE`")
	}
	return &signature, nil
}

func (c Client) signRequest(r *http.Request) (err error) {
	signature := approvals.NewSignature()
	if signature.Value, err = approvals.SignSSH(c.Key, requestStatement(r, signature)); err != nil {
		return err
	}
	encoded, err := json.Marshal(signature)
	r.Header.Set("Authorization", signedScheme+base64.StdEncoding.EncodeToString(encoded))
	return err
}
