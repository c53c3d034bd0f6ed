package site

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/wirelatch/wirelatch/credentials"
	"github.com/wirelatch/wirelatch/internal/config"
)

const (
	providerTimeout = 10 * time.Second
	providerRetry   = 2 * time.Second

	// subjectPrefix marks an account that goes by the provider's own id, not by email.
	subjectPrefix = "sub="
)

// An oidcFlow ties the provider's answer to the browser tab that asked.
type oidcFlow struct{ State, Nonce, Verifier string }

// A provider is what discovery found for one reading of the configuration.
type provider struct {
	settings *config.OIDC
	client   *http.Client
	oauth    oauth2.Config
	verifier *oidc.IDTokenVerifier
	found    *oidc.Provider
}

// A providerCache keeps strangers from making the gateway hammer the provider.
type providerCache struct {
	mu     sync.Mutex
	found  *provider
	err    error
	failed time.Time
}

func (s *Site) openProvider(ctx context.Context) (*provider, error) {
	settings, cache := s.gate.Config().OIDC, &s.provider
	if settings == nil {
		return nil, errors.New("this gateway has no oidc block")
	}
	cache.mu.Lock()
	defer cache.mu.Unlock()
	if (cache.found != nil && cache.found.settings == settings) || time.Since(cache.failed) < providerRetry {
		return cache.found, cache.err
	}
	if cache.found, cache.err = discover(context.WithoutCancel(ctx), settings, s.settings.ConsoleURL+"/login/oidc"); cache.err != nil {
		s.gate.Log.Error("the OIDC provider cannot be used", "issuer", settings.Issuer, "error", cache.err)
		cache.failed, cache.err = time.Now(), refuse(http.StatusBadGateway, "the login provider cannot be reached; the gateway's log says why")
	}
	return cache.found, cache.err
}

func discover(ctx context.Context, settings *config.OIDC, redirect string) (*provider, error) {
	client, err := settings.Egress.Client()
	if err != nil {
		return nil, err
	}
	client.Timeout = providerTimeout
	found, err := oidc.NewProvider(oidc.ClientContext(ctx, client), settings.Issuer)
	if err != nil {
		return nil, err
	}
	endpoint := found.Endpoint()
	if !credentials.IsSafeServiceURL(endpoint.AuthURL) || !credentials.IsSafeServiceURL(endpoint.TokenURL) {
		return nil, errors.New("its authorization and token endpoints must be https")
	}
	return &provider{
		settings: settings, client: client, found: found, verifier: found.Verifier(&oidc.Config{ClientID: settings.ClientID}),
		oauth: oauth2.Config{ClientID: settings.ClientID, Endpoint: endpoint, RedirectURL: redirect, Scopes: []string{oidc.ScopeOpenID, "email"}},
	}, nil
}

func (s *Site) beginOIDC(r *http.Request) (reply, error) {
	p, err := s.openProvider(r.Context())
	if err != nil {
		return reply{}, err
	}
	flow := oidcFlow{State: rand.Text(), Nonce: rand.Text(), Verifier: oauth2.GenerateVerifier()}
	carried, err := seal(s.sealer, "oidc", flow)
	return reply{Flow: carried, URL: p.oauth.AuthCodeURL(flow.State, oidc.Nonce(flow.Nonce), oauth2.S256ChallengeOption(flow.Verifier))}, err
}

func (s *Site) loginByOIDC(r *http.Request) (session, error) {
	flow, err := unseal[oidcFlow](s.sealer, "oidc", r.PostFormValue("flow"))
	if err != nil || r.PostFormValue("state") != flow.State {
		return session{}, errStaleFlow
	}
	if refusal := r.PostFormValue("error"); refusal != "" {
		return session{}, fmt.Errorf("the provider refused the login: %.100q", refusal)
	}
	p, err := s.openProvider(r.Context())
	if err != nil {
		return session{}, err
	}
	token, access, err := p.redeem(r.Context(), r.PostFormValue("code"), flow)
	if err != nil {
		s.gate.Log.Warn("an OIDC login failed", "error", s.gate.Redact(err.Error()))
		return session{}, errors.New("the provider did not confirm the login; the gateway's log says why")
	}
	if !s.spent.put(flow.State, struct{}{}, flowLife) {
		return session{}, errStaleFlow
	}
	bySubject := "oidc:" + subjectPrefix + token.Subject
	if s.gate.Config().PersonOf(bySubject) != "" {
		return session{account: bySubject}, nil
	}
	email, err := p.verifiedEmail(r.Context(), token, access)
	if err != nil {
		s.gate.Log.Warn("the OIDC provider gave no email address", "error", s.gate.Redact(err.Error()))
	}
	if !isPlainEmail(email) {
		return session{}, fmt.Errorf("the provider vouches for no email address; an operator can list the account %q", bySubject)
	}
	return session{account: "oidc:" + email}, nil
}

// verifiedEmail is empty if the provider vouches for none. In the code flow the
// standard puts it at the UserInfo endpoint, though many add it to the ID token.
func (p *provider) verifiedEmail(ctx context.Context, token *oidc.IDToken, access *oauth2.Token) (string, error) {
	var claims struct {
		Email    string `json:"email"`
		Verified *bool  `json:"email_verified"`
	}
	switch err := token.Claims(&claims); {
	case err != nil:
		return "", err
	case claims.Verified != nil && !*claims.Verified:
		return "", nil
	case claims.Verified != nil && claims.Email != "":
		return claims.Email, nil
	case !credentials.IsSafeServiceURL(p.found.UserInfoEndpoint()):
		return "", errors.New("its ID token has no verified one, and it has no https UserInfo endpoint")
	}
	info, err := p.found.UserInfo(oidc.ClientContext(ctx, p.client), oauth2.StaticTokenSource(access))
	switch {
	case err != nil:
		return "", err
	case info.Subject != token.Subject:
		return "", errors.New("its UserInfo is about another account")
	case !info.EmailVerified:
		return "", nil
	}
	return info.Email, nil
}

// isPlainEmail rules out one that could pass for a subject or, by a letter such
// as the kelvin sign, for another's address once case is ignored.
func isPlainEmail(email string) bool {
	return strings.Contains(email, "@") && !strings.HasPrefix(strings.ToLower(email), subjectPrefix) &&
		!strings.ContainsFunc(email, func(r rune) bool { return r > '~' })
}

func (p *provider) redeem(ctx context.Context, code string, flow oidcFlow) (_ *oidc.IDToken, _ *oauth2.Token, err error) {
	ctx, client := oidc.ClientContext(ctx, p.client), &oauth2.Config{
		ClientID: p.oauth.ClientID, Endpoint: p.oauth.Endpoint, RedirectURL: p.oauth.RedirectURL,
	}
	if source := p.settings.ClientSecret; source != nil {
		if client.ClientSecret, _, err = source.Fetch(ctx); err != nil {
			return nil, nil, fmt.Errorf("client_secret: %w", err)
		}
		client.ClientSecret = strings.TrimSpace(client.ClientSecret)
	}
	tokens, err := client.Exchange(ctx, code, oauth2.VerifierOption(flow.Verifier))
	if err != nil {
		return nil, nil, err
	}
	raw, _ := tokens.Extra("id_token").(string)
	token, err := p.verifier.Verify(ctx, raw)
	if err == nil && token.Nonce != flow.Nonce {
		err = errors.New("the ID token has another login's nonce")
	}
	return token, tokens, err
}
