package credentials

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"golang.org/x/oauth2"
)

// GitHubApp gets the access tokens of one installation of an app.
type GitHubApp struct {
	Service
	APIURL         string
	AppID          string // or its client ID
	InstallationID string
	PrivateKey     Source

	// If set, these narrow what the installation was granted.
	Repositories []string
	Permissions  map[string]string
}

// Token implements [Issuer].
func (g GitHubApp) Token(ctx context.Context, keeper *Keeper) (Secret, error) {
	return g.token(ctx, keeper, g.issue, g.PrivateKey)
}

func (g GitHubApp) issue(ctx context.Context, client *http.Client, values []string) (*oauth2.Token, error) {
	request, err := g.request(ctx, values[0])
	if err != nil {
		return nil, err
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusCreated:
	case http.StatusUnauthorized:
		return nil, errors.New("GitHub did not accept the app's signature; check app_id, private_key and the gateway's clock")
	case http.StatusNotFound:
		return nil, errors.New("the app has no such installation; check installation_id and api_url")
	case http.StatusUnprocessableEntity:
		return nil, errors.New("the installation lacks some of the repositories or permissions asked for")
	default:
		return nil, fmt.Errorf("GitHub answered %d", response.StatusCode)
	}
	var answer struct {
		Token     string
		ExpiresAt time.Time `json:"expires_at"`
	}
	if json.NewDecoder(io.LimitReader(response.Body, 16*maxAnswer)).Decode(&answer) != nil { // it describes each repository
		return nil, errors.New("the answer is not GitHub's; check api_url")
	}
	return &oauth2.Token{AccessToken: answer.Token, Expiry: answer.ExpiresAt}, nil
}

func (g GitHubApp) request(ctx context.Context, privateKey string) (*http.Request, error) {
	key, err := jwt.ParseRSAPrivateKeyFromPEM([]byte(privateKey))
	if err != nil {
		return nil, fmt.Errorf("%s is not the app's RSA key in PEM", g.PrivateKey)
	}
	// GitHub refuses a start in the future, and an end over ten minutes away.
	proof, err := jwt.NewWithClaims(jwt.SigningMethodRS256, jwt.RegisteredClaims{
		Issuer:    g.AppID,
		IssuedAt:  jwt.NewNumericDate(time.Now().Add(-time.Minute)),
		ExpiresAt: jwt.NewNumericDate(time.Now().Add(5 * time.Minute)),
	}).SignedString(key)
	if err != nil {
		return nil, err
	}
	scope, err := json.Marshal(struct {
		Repositories []string          `json:"repositories,omitempty"`
		Permissions  map[string]string `json:"permissions,omitempty"`
	}{g.Repositories, g.Permissions})
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, g.APIURL+"/app/installations/"+g.InstallationID+"/access_tokens", bytes.NewReader(scope))
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{
		"Authorization": {"Bearer " + proof},
		"Accept":        {"application/vnd.github+json"},
		"Content-Type":  {"application/json"},
		"User-Agent":    {"wirelatch"},
	}
	return request, nil
}
