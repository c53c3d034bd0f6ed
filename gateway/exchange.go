package gateway

import "net/http"

// exchange sends a request with the endpoint's real credential in it.
func (p *Permit) exchange(request *http.Request, transport http.RoundTripper) (*http.Response, error) {
	if credential := p.endpoint.Credential; credential != nil && credential.HTTP != nil {
		if err := credential.HTTP.Sign(&p.gate.keeper, request); err != nil {
			return nil, err
		}
	}
	return transport.RoundTrip(request)
}
