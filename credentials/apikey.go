package credentials

import (
	"net/http"
	"strings"
)

// APIKey is a credential of kind "token": one secret that takes the place of
// its placeholder in a request's Authorization or X-Api-Key.
type APIKey struct {
	Placeholder string
	Secret      Source
}

// Sign implements [RequestSigner]. Only a whole value is swapped, so that the
// agent cannot wrap the secret in text of its own.
func (k APIKey) Sign(keeper *Keeper, request *http.Request) error {
	secret, err := keeper.Read(request.Context(), k.Secret)
	if err != nil {
		return err
	}
	swap := func(value string) string {
		if value == k.Placeholder {
			return secret.Reveal()
		}
		return value
	}
	if user, password, ok := request.BasicAuth(); ok {
		request.SetBasicAuth(swap(user), swap(password))
	}
	for _, name := range []string{"Authorization", "X-Api-Key"} {
		for i, value := range request.Header[name] {
			start := strings.LastIndexByte(value, ' ') + 1
			request.Header[name][i] = value[:start] + swap(value[start:])
		}
	}
	return nil
}
