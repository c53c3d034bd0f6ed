package web

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"

	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/internal/fit"
)

// A session is an agent that has shown its token.
type session struct {
	identity  *gateway.Identity
	allowance *allowance

	// signature is the part of the token that must never be written down.
	signature string
}

// login finds out who sent a request to the proxy.
func (s *server) login(c *client, r *http.Request) (*session, *Failure) {
	if c.peer != nil {
		return s.begin(c, c.peer.Identity, "")
	}
	if c.secured.Load() == nil && s.gate.NeedsTLS(c) {
		return nil, failed(http.StatusForbidden, "wirelatch takes tokens from other machines only over TLS", "Use the https:// proxy URL that `wirelatch env` prints.")
	}
	authorization, status := r.Header.Get("Proxy-Authorization"), http.StatusProxyAuthRequired
	if isAPI(r) {
		authorization, status = r.Header.Get("Authorization"), http.StatusUnauthorized
	}
	if c.session != nil && authorization == c.authorization {
		return c.session, nil
	}
	user, token := parseAuthorization(authorization)
	if token == "" {
		return nil, unidentified(status, "the request has no token")
	}
	identity, err := s.gate.Identify(r.Context(), user, token, r.RemoteAddr)
	if err != nil {
		return nil, unidentified(status, err.Error())
	}
	session, failure := s.begin(c, identity, token[strings.LastIndexByte(token, '.')+1:])
	c.session, c.authorization = session, authorization
	return session, failure
}

// begin counts the connection against the agent.
func (s *server) begin(c *client, identity *gateway.Identity, signature string) (*session, *Failure) {
	allowance := s.allowances.Get(identity.Agent)
	if !c.claim(&allowance.connections) {
		return nil, overLimit(fmt.Sprintf("%d connections", fit.ToDescriptors(maxConnections)))
	}
	return &session{identity: identity, allowance: allowance, signature: signature}, nil
}

func parseAuthorization(value string) (user, token string) {
	scheme, rest, _ := strings.Cut(value, " ")
	switch rest = strings.TrimSpace(rest); strings.ToLower(scheme) {
	case "bearer":
		return "", rest
	case "basic":
		pair, _ := base64.StdEncoding.DecodeString(rest) // what is cut short is no token
		user, token, _ = strings.Cut(string(pair), ":")
	}
	return user, token
}

func unidentified(status int, reason string) *Failure {
	failure := failed(status, "wirelatch does not know who this is: "+reason, "Use the variables that `wirelatch env` prints.")
	failure.Reason = reason
	return failure
}

func overLimit(limit string) *Failure {
	return failed(http.StatusTooManyRequests, "wirelatch lets an agent have "+limit+" open at a time", "Nothing was sent. Close some, and retry.")
}
