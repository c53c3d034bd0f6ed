package credentials

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/wirelatch/wirelatch/internal/atomicfile"
)

// OAuth2 gets access tokens with a refresh token if it has one, and otherwise by
// the client credentials grant.
type OAuth2 struct {
	Service
	TokenURL     string
	ClientID     string
	ClientSecret Source // nil for a public client

	// These are for the client credentials grant.
	Scopes     []string
	Parameters url.Values

	RefreshToken Source
	StateDir     string // keeps the refresh tokens that replace it
}

// Token implements [Issuer].
func (o OAuth2) Token(ctx context.Context, keeper *Keeper) (Secret, error) {
	return o.token(ctx, keeper, func(ctx context.Context, _ *http.Client, values []string) (*oauth2.Token, error) {
		if o.RefreshToken != nil {
			return o.refresh(ctx, keeper, values[0], values[1])
		}
		grant := clientcredentials.Config{TokenURL: o.TokenURL, ClientID: o.ClientID, ClientSecret: values[0], Scopes: o.Scopes, EndpointParams: o.Parameters}
		return grant.Token(ctx)
	}, o.ClientSecret, o.RefreshToken)
}

// A Renewer calls spend with the latest refresh token of a name, or with first if it
// has none, and keeps the one that comes back. Nobody else spends in between.
type Renewer func(ctx context.Context, name, first string, spend func(latest string) (next string, err error)) error

// RefreshTokens is the folder of state_dir that has them, and the start of their names.
const RefreshTokens = "refresh-tokens"

// refresh spends the latest refresh token that descends from the configured one.
// Many services accept each only once, so its successor is stored before use.
func (o OAuth2) refresh(ctx context.Context, keeper *Keeper, clientSecret, configured string) (token *oauth2.Token, _ error) {
	// Named after the token, so that renaming the credential loses nothing and a new token starts afresh.
	name := fmt.Sprintf("%s/%x", RefreshTokens, sha256.Sum256([]byte(o.TokenURL+"\n"+configured)))
	defer keeper.lock(name)()
	renew := keeper.root().Renew
	if renew == nil {
		renew = o.renewOnDisk
	}
	err := renew(ctx, name, configured, func(latest string) (_ string, err error) {
		origin := "a refresh token for " + o.Credential
		keeper.note(origin, latest)
		grant := oauth2.Config{ClientID: o.ClientID, ClientSecret: clientSecret, Endpoint: oauth2.Endpoint{TokenURL: o.TokenURL}}
		if token, err = grant.TokenSource(ctx, &oauth2.Token{RefreshToken: latest}).Token(); err != nil {
			return "", err
		}
		if token.RefreshToken != latest {
			keeper.note(origin, token.RefreshToken)
		}
		return token.RefreshToken, nil
	})
	if err != nil {
		return nil, err
	}
	return token, nil
}

// ErrRefreshTokenLost means that one was spent, and its successor could not be stored.
var ErrRefreshTokenLost = errors.New("the next refresh token could not be kept; sign in again for a new one")

func (o OAuth2) renewOnDisk(ctx context.Context, name, first string, spend func(string) (string, error)) error {
	path := filepath.Join(o.StateDir, name)
	latest, _, err := File(path).Fetch(ctx)
	if errors.Is(err, fs.ErrNotExist) {
		latest, err = first, nil
	}
	if err != nil {
		return err
	}
	// A full or read-only disk must show before the token is spent.
	var draft *atomicfile.Draft
	if err = os.MkdirAll(filepath.Dir(path), 0o700); err == nil {
		draft, err = atomicfile.Begin(path, 0o600, 16<<10)
	}
	if err != nil {
		return fmt.Errorf("there is nowhere to keep the next refresh token: %w", err)
	}
	defer draft.Discard()
	next, err := spend(latest)
	if err != nil || next == latest {
		return err
	}
	if err := draft.Commit([]byte(next)); err != nil {
		return fmt.Errorf("%w: %w", ErrRefreshTokenLost, err)
	}
	return nil
}
