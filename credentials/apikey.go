package credentials

import (
	"fmt"
	"net/http"
	"strings"
)

// APIKey is a credential of kind "token": one secret that takes the place of
// its placeholder in a request's Authorization or X-Api-Key.
type APIKey struct {
	Placeholder string
	Secret      Source
}

var keyHeaders = []string{"Authorization", "X-Api-Key"}

// Check implements [RequestSigner].
func (k APIKey) Check(request *http.Request) error {
	user, password, _ := request.BasicAuth()
	for _, name := range keyHeaders {
		for _, value := range request.Header[name] {
			if !strings.HasSuffix(value, k.Placeholder) && (name != "Authorization" || (user != k.Placeholder && password != k.Placeholder)) {
				return fmt.Errorf("%s must hold the placeholder %s", name, k.Placeholder)
			}
		}
	}
	return nil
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
	for _, name := range keyHeaders {
		for i, value := range request.Header[name] {
			start := strings.LastIndexByte(value, ' ') + 1
			request.Header[name][i] = value[:start] + swap(value[start:])
		}
	}
	return nil
}
