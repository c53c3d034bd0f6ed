package credentials

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/jwt"
)

// GoogleAccount gets access tokens with a service account's key. It does without
// x/oauth2/google, which would also look for a metadata server.
type GoogleAccount struct {
	Service
	Key     Source // the JSON file that Google issues
	Scopes  []string
	Subject string // the user to act for, under domain-wide delegation
}

// Token implements [Issuer].
func (g GoogleAccount) Token(ctx context.Context, keeper *Keeper) (Secret, error) {
	return g.token(ctx, keeper, func(ctx context.Context, _ *http.Client, values []string) (*oauth2.Token, error) {
		var file struct {
			Type     string
			Email    string `json:"client_email"`
			Key      string `json:"private_key"`
			KeyID    string `json:"private_key_id"`
			TokenURI string `json:"token_uri"`
		}
		if json.Unmarshal([]byte(values[0]), &file) != nil || file.Type != "service_account" || file.Email == "" {
			return nil, fmt.Errorf("%s is not the JSON key of a service account", g.Key)
		}
		if !IsSafeServiceURL(file.TokenURI) {
			return nil, fmt.Errorf("the token_uri in %s must be an https:// URL", g.Key)
		}
		grant := jwt.Config{
			Email: file.Email, PrivateKey: []byte(keeper.Remember(file.Key).Reveal()), PrivateKeyID: file.KeyID,
			TokenURL: file.TokenURI, Scopes: g.Scopes, Subject: g.Subject,
		}
		return grant.TokenSource(ctx).Token()
	}, g.Key)
}
