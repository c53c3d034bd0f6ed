package site_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/golang-jwt/jwt/v5"
	"golang.org/x/oauth2"

	"github.com/wirelatch/wirelatch/internal/gatewaytest"
)

const clientSecret = "the-client-secret"

// A provider stands in for a hosted OIDC service. It insists on state, a nonce,
// PKCE with S256, the client's secret and the same redirect, and a code works once.
type provider struct {
	*httptest.Server
	key *ecdsa.PrivateKey

	mu     sync.Mutex
	codes  map[string]url.Values
	claims jwt.MapClaims // in place of the usual ones
	signer *ecdsa.PrivateKey
	info   jwt.MapClaims // what UserInfo answers
}

func newKey(t *testing.T) *ecdsa.PrivateKey {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	return key
}

func startProvider(t *testing.T) (p *provider, hcl string) {
	p = &provider{key: newKey(t), codes: map[string]url.Values{}}
	p.signer = p.key
	p.Server = httptest.NewServer(p)
	t.Cleanup(p.Close)
	return p, fmt.Sprintf("oidc {\n issuer = %q\n client_id = \"wirelatch\"\n client_secret = file(%q)\n}\n", p.URL, gatewaytest.File(t, clientSecret+"\r\n"))
}

func (p *provider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	switch out, query := json.NewEncoder(w), r.URL.Query(); r.URL.Path {
	case "/.well-known/openid-configuration":
		_ = out.Encode(map[string]any{
			"issuer": p.URL, "authorization_endpoint": p.URL + "/authorize", "token_endpoint": p.URL + "/token", "jwks_uri": p.URL + "/keys",
			"id_token_signing_alg_values_supported": []string{"ES256"}, "userinfo_endpoint": p.URL + "/userinfo",
		})
	case "/keys":
		_ = out.Encode(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: &p.key.PublicKey, Use: "sig"}}})
	case "/userinfo":
		if r.Header.Get("Authorization") != "Bearer access" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		_ = out.Encode(p.info)
	case "/authorize":
		if query.Get("client_id") != "wirelatch" || query.Get("response_type") != "code" || !strings.Contains(query.Get("scope"), "openid") ||
			query.Get("state") == "" || query.Get("nonce") == "" || query.Get("code_challenge_method") != "S256" {
			http.Error(w, `{"error":"invalid_request"}`, http.StatusBadRequest)
			return
		}
		code := rand.Text()
		p.codes[code] = query
		w.Header().Set("Location", query.Get("redirect_uri")+"?"+url.Values{"code": {code}, "state": {query.Get("state")}}.Encode())
		w.WriteHeader(http.StatusFound)
	case "/token":
		asked := p.codes[r.PostFormValue("code")]
		delete(p.codes, r.PostFormValue("code"))
		if _, secret, _ := r.BasicAuth(); secret != clientSecret || asked == nil || r.PostFormValue("redirect_uri") != asked.Get("redirect_uri") ||
			oauth2.S256ChallengeFromVerifier(r.PostFormValue("code_verifier")) != asked.Get("code_challenge") {
			http.Error(w, `{"error":"invalid_grant"}`, http.StatusBadRequest)
			return
		}
		claims := jwt.MapClaims{
			"iss": p.URL, "aud": "wirelatch", "sub": "1", "exp": time.Now().Add(time.Minute).Unix(), "nonce": asked.Get("nonce"),
			"email": "Lead@example.com", "email_verified": true,
		}
		maps.Copy(claims, p.claims)
		token, _ := jwt.NewWithClaims(jwt.SigningMethodES256, claims).SignedString(p.signer)
		_ = out.Encode(map[string]string{"access_token": "access", "token_type": "Bearer", "id_token": token})
	}
}

// authorize does a browser's part, up to the return from the provider.
func authorize(c client) (flow, state, code string) {
	c.t.Helper()
	begun := c.post(http.StatusOK, "/login/oidc/begin")
	response, err := (&http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}).Get(begun.URL)
	if err != nil {
		c.t.Fatal(err)
	}
	defer response.Body.Close()
	back, err := response.Location()
	if err != nil {
		c.t.Fatalf("the provider answered %s", response.Status)
	}
	return begun.Flow, back.Query().Get("state"), back.Query().Get("code")
}

func TestOIDCLogin(t *testing.T) {
	p, hcl := startProvider(t)
	g := gatewaytest.Start(t, people+hcl+`person "desk" {
	  role     = "owner"
	  accounts = ["oidc:desk@example.com"]
	}`)
	for _, tt := range []struct {
		name, person string
		claims       jwt.MapClaims
		signer       *ecdsa.PrivateKey
	}{
		{"a verified address", "lead", nil, p.key},
		{"a listed subject", "oncall", jwt.MapClaims{"sub": "4711", "email": nil, "email_verified": nil}, p.key},
		{"an unverified address", "", jwt.MapClaims{"email_verified": false}, p.key},
		{"a look-alike address", "", jwt.MapClaims{"email": "des\u212a@example.com"}, p.key},
		{"an address that spells a subject", "", jwt.MapClaims{"email": "sub=4711"}, p.key},
		{"a stranger", "", jwt.MapClaims{"email": "other@example.com"}, p.key},
		{"a person with no role", "", jwt.MapClaims{"email": "guest@example.com"}, p.key},
		{"another nonce", "", jwt.MapClaims{"nonce": "other"}, p.key},
		{"another audience", "", jwt.MapClaims{"aud": "other"}, p.key},
		{"another issuer", "", jwt.MapClaims{"iss": "https://other.test"}, p.key},
		{"an expired token", "", jwt.MapClaims{"exp": 1}, p.key},
		{"another key", "", nil, newKey(t)},
	} {
		t.Run(tt.name, func(t *testing.T) {
			p.mu.Lock()
			p.claims, p.signer = tt.claims, tt.signer
			p.mu.Unlock()
			c := newClient(t, g)
			flow, state, code := authorize(c)
			if tt.person != "" {
				c.session = c.post(http.StatusOK, "/login/oidc", "flow", flow, "state", state, "code", code).Session
				contains(t, c.view(http.StatusOK, "/account"), "<h1>"+tt.person)
			}
			c.post(http.StatusForbidden, "/login/oidc", "flow", flow, "state", state, "code", code) // a second time, if the first was good
		})
	}
	contains(t, g.AuditText()+g.Logs(), "!"+clientSecret)
}

func TestOIDCAsksUserInfoForAnAddress(t *testing.T) {
	p, hcl := startProvider(t)
	g := gatewaytest.Start(t, people+hcl)
	bare := jwt.MapClaims{"email": nil, "email_verified": nil}
	info := func(subject string, verified bool) jwt.MapClaims {
		return jwt.MapClaims{"sub": subject, "email": "lead@example.com", "email_verified": verified}
	}
	for _, tt := range []struct {
		name         string
		claims, info jwt.MapClaims
		want         int
	}{
		{"none in the token", bare, info("1", true), http.StatusOK},
		{"the token does not say if it is verified", jwt.MapClaims{"email_verified": nil}, info("1", true), http.StatusOK},
		{"the token says that it is not", jwt.MapClaims{"email_verified": false}, info("1", true), http.StatusForbidden},
		{"an unverified address", bare, info("1", false), http.StatusForbidden},
		{"another account's", bare, info("2", true), http.StatusForbidden},
	} {
		t.Run(tt.name, func(t *testing.T) {
			p.mu.Lock()
			p.claims, p.info = tt.claims, tt.info
			p.mu.Unlock()
			c := newClient(t, g)
			flow, state, code := authorize(c)
			c.post(tt.want, "/login/oidc", "flow", flow, "state", state, "code", code)
		})
	}
}

func TestOIDCTakesOnlyTheAnswerToItsOwnQuestion(t *testing.T) {
	p, hcl := startProvider(t)
	g := gatewaytest.Start(t, people+hcl)
	for _, swapped := range []string{"flow", "state", "code"} {
		c := newClient(t, g)
		flow, state, code := authorize(c)
		otherFlow, otherState, otherCode := authorize(c)
		other := map[string]string{"flow": otherFlow, "state": otherState, "code": otherCode}
		c.post(http.StatusForbidden, "/login/oidc", "flow", flow, "state", state, "code", code, swapped, other[swapped])
	}
	p.Close()
	c := newClient(t, g)
	c.post(http.StatusBadGateway, "/login/oidc/begin")
	c.as("lead")
}
