package credentials_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/wirelatch/wirelatch/credentials"
)

// A mint is the part that all stand-ins for token services share.
type mint struct {
	life time.Duration

	mu      sync.Mutex
	expires map[string]time.Time
}

func newMint(life time.Duration) *mint { return &mint{life: life, expires: map[string]time.Time{}} }

func (m *mint) issue() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	token := rand.Text()
	m.expires[token] = time.Now().Add(m.life)
	return token
}

func (m *mint) accepts(r *http.Request) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return time.Now().Before(m.expires[strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")])
}

func (m *mint) issued() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Collect(maps.Keys(m.expires))
}

func (m *mint) grant(w http.ResponseWriter, refreshToken string) {
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"access_token":%q,"token_type":"Bearer","expires_in":%d,"refresh_token":%q}`, m.issue(), int(m.life.Seconds()), refreshToken)
}

// refuse quotes the request, as careless services do.
func refuse(w http.ResponseWriter, r *http.Request, status int, code string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string]string{"error": code, "error_description": fmt.Sprint(r.Header, r.PostForm)})
}

// expectIssued uses the agent's placeholder, which must cost one token in all.
func (a *agent) expectIssued(m *mint, secrets ...string) {
	a.t.Helper()
	a.expectEchoes(a.bearer())
	if len(m.issued()) != 1 {
		a.t.Errorf("%d tokens were issued, want 1", len(m.issued()))
	}
	a.expectNoLeak(append(m.issued(), secrets...)...)
}

// expectDenied changes the configuration to one that the service refuses.
func (a *agent) expectDenied(config, logged string) {
	a.t.Helper()
	a.Reconfigure(config)
	if body := a.expect(http.StatusServiceUnavailable, "/", a.bearer(), ""); strings.Contains(body, logged) || !strings.Contains(a.Logs(), logged) {
		a.t.Errorf("%q should be in the log alone; the agent got %s", logged, body)
	}
}

// An authorizationServer follows RFC 6749, and accepts each refresh token once.
type authorizationServer struct {
	*mint
	*httptest.Server
	refreshTokens []string // the last is valid
}

func startAuthorizationServer(t *testing.T, life time.Duration) *authorizationServer {
	s := &authorizationServer{mint: newMint(life), refreshTokens: []string{"the-first-refresh-token"}}
	var oneAtATime sync.Mutex
	s.Server = serveTLS(t, func(w http.ResponseWriter, r *http.Request) {
		oneAtATime.Lock()
		defer oneAtATime.Unlock()
		id, secret, _ := r.BasicAuth()
		secret, _ = url.QueryUnescape(secret)
		switch grant := r.PostFormValue("grant_type"); {
		case r.URL.Path == "/moved":
			http.Redirect(w, r, "/token", http.StatusTemporaryRedirect)
		case id != "robot" || secret != realKey:
			refuse(w, r, http.StatusUnauthorized, "invalid_client")
		case grant == "client_credentials" && r.PostFormValue("scope") == "read write" && r.PostFormValue("audience") == "orders":
			s.grant(w, "")
		case grant == "refresh_token" && r.PostFormValue("refresh_token") == s.refreshTokens[len(s.refreshTokens)-1]:
			s.refreshTokens = append(s.refreshTokens, rand.Text())
			s.grant(w, s.refreshTokens[len(s.refreshTokens)-1])
		default:
			refuse(w, r, http.StatusBadRequest, "invalid_grant")
		}
	})
	return s
}

func (s *authorizationServer) attributes(t *testing.T, path, secret string) string {
	return fmt.Sprintf("token_url = %q\nclient_id = \"robot\"\nclient_secret = %s\n%s", s.URL+path, secretFile(t, secret), caFile(t, s.Server))
}

func TestClientCredentials(t *testing.T) {
	t.Parallel()
	const scope = "scopes = [\"read\", \"write\"]\naudience = \"orders\""
	service := startAuthorizationServer(t, time.Hour)
	upstream := serveTLS(t, echo(service.accepts))
	a := startAgent(t, upstream, "oauth2", service.attributes(t, "/token", realKey)+scope)
	a.expectIssued(service.mint, realKey)
	a.expectDenied(configFor(t, upstream, "oauth2", service.attributes(t, "/token", "a-wrong-secret")+scope), "401 (invalid_client)")
	a.expectDenied(configFor(t, upstream, "oauth2", service.attributes(t, "/moved", realKey)+scope), "answered 307")
	a.expectNoLeak(realKey, "a-wrong-secret")
}

func TestARotatedRefreshTokenIsNotLost(t *testing.T) {
	t.Parallel()
	service := startAuthorizationServer(t, 2*time.Second)
	a := startAgent(t, serveTLS(t, echo(service.accepts)), "oauth2",
		service.attributes(t, "/token", realKey)+"refresh_token = "+secretFile(t, service.refreshTokens[0]))
	for len(service.issued()) < 2 { // renewed before any call is refused
		a.expect(http.StatusOK, "/json", a.bearer(), "")
		time.Sleep(50 * time.Millisecond)
	}

	// A new Keeper is what a restart leaves.
	issuer := a.Config().Credentials["api"].HTTP.(credentials.APIKey).Issuer.(credentials.OAuth2)
	afterRestart := func(issuer credentials.OAuth2) error {
		_, err := issuer.Token(t.Context(), new(credentials.Keeper))
		return err
	}
	renamed := issuer
	renamed.Credential = "renamed"
	check(t, afterRestart(renamed))

	kept, _ := filepath.Glob(filepath.Join(a.Settings.StateDir, "refresh-tokens", "*"))
	if len(kept) != 1 {
		t.Fatalf("the state has %q", kept)
	}
	if info, err := os.Stat(kept[0]); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("it is kept as %v, %v", info, err)
	}

	unwritable := issuer
	unwritable.StateDir = t.TempDir()
	check(t, os.Symlink("missing", filepath.Join(unwritable.StateDir, "refresh-tokens")))
	if err := afterRestart(unwritable); !strings.Contains(fmt.Sprint(err), "nowhere to keep") {
		t.Errorf("with nowhere to keep its successor, the token must not be spent: %v", err)
	}
	check(t, afterRestart(issuer))
	a.expectNoLeak(slices.Concat(service.issued(), service.refreshTokens, []string{realKey})...)
}

var rsaKeys = sync.OnceValue(func() (keys [2]*rsa.PrivateKey) {
	for i := range keys {
		keys[i], _ = rsa.GenerateKey(rand.Reader, 2048)
	}
	return keys
})

func pkcs1(key *rsa.PrivateKey) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}))
}

func pkcs8(key any) string {
	der, _ := x509.MarshalPKCS8PrivateKey(key)
	return string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
}

// lineOf is a piece of a PEM file to grep for.
func lineOf(text string) string { return strings.Split(text, "\n")[2] }

// verified returns the claims of a current RS256 token that the first key signed.
func verified(text string, longest time.Duration, options ...jwt.ParserOption) (jwt.MapClaims, bool) {
	claims := jwt.MapClaims{}
	_, err := jwt.ParseWithClaims(text, claims, func(*jwt.Token) (any, error) { return rsaKeys()[0].Public(), nil },
		append(options, jwt.WithValidMethods([]string{"RS256"}), jwt.WithExpirationRequired(), jwt.WithIssuedAt())...)
	issued, _ := claims.GetIssuedAt()
	expires, _ := claims.GetExpirationTime()
	return claims, err == nil && issued != nil && expires.Sub(issued.Time) <= longest
}

func TestGitHubApp(t *testing.T) {
	t.Parallel()
	tokens := newMint(time.Hour)
	github := serveTLS(t, func(w http.ResponseWriter, r *http.Request) {
		var scope struct {
			Repositories []string
			Permissions  map[string]string
		}
		_, signed := verified(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), 10*time.Minute, jwt.WithIssuer("4242"))
		switch {
		case !strings.HasPrefix(r.URL.Path, "/api/v3/app/"):
			echo(tokens.accepts)(w, r)
		case !signed || r.UserAgent() == "":
			refuse(w, r, http.StatusUnauthorized, "")
		case r.Method != http.MethodPost || r.URL.Path != "/api/v3/app/installations/77/access_tokens":
			refuse(w, r, http.StatusNotFound, "")
		case json.NewDecoder(r.Body).Decode(&scope) != nil || fmt.Sprint(scope) != "{[shop] map[contents:read]}":
			refuse(w, r, http.StatusUnprocessableEntity, "")
		default:
			w.WriteHeader(http.StatusCreated)
			fmt.Fprintf(w, `{"token":%q,"expires_at":%q}`, tokens.issue(), time.Now().Add(time.Hour).UTC().Format(time.RFC3339))
		}
	})
	attributes := func(key string) string {
		return fmt.Sprintf(`app_id = "4242"
			installation_id = "77"
			repositories    = ["shop"]
			permissions     = ["contents:read"]
			api_url         = "%s/api/v3/"
			private_key     = %s
			%s`, github.URL, secretFile(t, strings.ReplaceAll(key, "\n", "\r\n")), caFile(t, github))
	}
	key := pkcs1(rsaKeys()[0])
	a := startAgent(t, github, "github_app", attributes(key))
	a.expectIssued(tokens, lineOf(key))
	a.expectDenied(configFor(t, github, "github_app", attributes(pkcs1(rsaKeys()[1]))), "check app_id, private_key")
	a.expectDenied(configFor(t, github, "github_app", strings.Replace(attributes(key), `"77"`, `"78"`, 1)), "no such installation")
	a.expectNoLeak(lineOf(key), lineOf(pkcs1(rsaKeys()[1])))
}

func TestGoogleServiceAccount(t *testing.T) {
	t.Parallel()
	const account = "robot@shop.iam.gserviceaccount.com"
	tokens := newMint(time.Hour)
	google := serveTLS(t, func(w http.ResponseWriter, r *http.Request) {
		claims, signed := verified(r.PostFormValue("assertion"), time.Hour, jwt.WithIssuer(account), jwt.WithAudience("https://"+r.Host+"/token"))
		switch {
		case r.PostFormValue("grant_type") != "urn:ietf:params:oauth:grant-type:jwt-bearer" || !signed:
			refuse(w, r, http.StatusBadRequest, "invalid_grant")
		case claims["scope"] != "https://www.googleapis.com/auth/cloud-platform" || claims["sub"] != "ops@example.com":
			refuse(w, r, http.StatusUnauthorized, "unauthorized_client")
		default:
			tokens.grant(w, "")
		}
	})
	attributes := func(key, tokenURI string) string {
		file, err := json.MarshalIndent(map[string]string{
			"type": "service_account", "client_email": account, "private_key": key, "private_key_id": "1", "token_uri": tokenURI,
		}, "", "  ")
		check(t, err)
		return "subject = \"ops@example.com\"\nkey = " + secretFile(t, string(file)) + "\n" + caFile(t, google)
	}
	key, upstream := pkcs8(rsaKeys()[0]), serveTLS(t, echo(tokens.accepts))
	a := startAgent(t, upstream, "google_service_account", attributes(key, google.URL+"/token"))
	a.expectIssued(tokens, lineOf(key))
	a.expectDenied(configFor(t, upstream, "google_service_account", attributes(pkcs8(rsaKeys()[1]), google.URL+"/token")), "400 (invalid_grant)")
	a.expectDenied(configFor(t, upstream, "google_service_account", attributes(key, "")), "must be an https:// URL")
	a.expectNoLeak(lineOf(key), lineOf(pkcs8(rsaKeys()[1])), "eyJhbGciOiJSUzI1NiI") // the last begins every assertion
}
