package gateway

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/wirelatch/wirelatch/credentials"
	"github.com/wirelatch/wirelatch/credentials/scrub"
)

// ErrNoCredential means that nothing was sent, because the real credential could
// not be put in. The operator's log has the cause.
var ErrNoCredential = errors.New("the gateway could not apply its credential")

// exchange sends a request with the endpoint's real credential in it, and returns
// a response with no secret.
func (p *Permit) exchange(request *http.Request, transport http.RoundTripper, budget scrub.Budget) (*http.Response, error) {
	if credential := p.endpoint.Credential; credential == nil || credential.HTTP == nil {
		secrets := p.gate.keeper.For("").Echoes() // of a credential that reads nothing
		if secrets.IsEmpty() {
			return transport.RoundTrip(request)
		}
		unsigned := func(*http.Request) (*scrub.Set, error) { return secrets, nil }
		return scrub.Exchange{Sign: unsigned, Transport: transport, Budget: budget}.RoundTrip(request)
	}
	if request.Body != nil {
		request = request.WithContext(credentials.WithBudget(request.Context(), budget))
	}
	response, err := scrub.Exchange{Sign: p.sign, Transport: transport, Budget: budget}.RoundTrip(request)
	if err == nil && response.StatusCode == http.StatusUnauthorized && request.Header.Get("Authorization") != "" {
		p.gate.keeper.For(p.endpoint.Credential.Name).Doubt()
	}
	return response, err
}

func (p *Permit) sign(request *http.Request) (*scrub.Set, error) {
	credential := p.endpoint.Credential
	keeper := p.gate.keeper.For(credential.Name)
	given := request.Header.Get("Authorization")
	if err := credential.HTTP.Sign(keeper, request); err != nil {
		if request.Context().Err() != nil {
			return nil, request.Context().Err()
		}
		if errors.Is(err, scrub.ErrNoRoom) {
			return nil, err
		}
		p.gate.Log.Error("a credential failed", "credential", credential.Name, "id", p.ID, "error", p.gate.Redact(err.Error()))
		return nil, fmt.Errorf("%w %q", ErrNoCredential, credential.Name)
	}
	sent := request.Header.Get("Authorization")
	login, isBasic := strings.CutPrefix(sent, "Basic ")
	if !isBasic || sent == given {
		return keeper.Echoes(), nil
	}
	// An echo of a Basic login reads as what the agent sent.
	_, carried, ok := strings.Cut(given, " ")
	if !ok {
		carried = credentials.Placeholder(credential.Name)
	}
	return keeper.Echoes().With(login, carried), nil
}
