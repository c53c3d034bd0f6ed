package credentials

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"golang.org/x/oauth2"

	"github.com/wirelatch/wirelatch/internal/lazy"
)

const (
	// A token is renewed this long before it expires, or at half its life if that is later.
	renewBefore = 5 * time.Minute

	// unknownLife is assumed of a token that comes without an expiry.
	unknownLife = 10 * time.Minute
)

// A Service is what every [Issuer] has.
type Service struct {
	Credential string // its name

	// Definition differs whenever the settings do, which ends the use of a token.
	Definition string

	Egress Egress
}

// An issueFunc trades the values of sources for a token.
type issueFunc func(ctx context.Context, client *http.Client, values []string) (*oauth2.Token, error)

// token reads the sources every time, so that one that fails denies and one that
// is rotated brings a new token.
func (s Service) token(ctx context.Context, keeper *Keeper, issue issueFunc, sources ...Source) (Secret, error) {
	values, err := keeper.reveal(ctx, sources...)
	if err != nil {
		return Secret{}, err
	}
	name := "a token for " + s.Credential
	return keeper.cached(ctx, name, append(values, s.Definition), func(ctx context.Context) (string, time.Duration, error) {
		client, err := s.Egress.Client()
		if err != nil {
			return "", 0, err
		}
		token, err := issue(context.WithValue(ctx, oauth2.HTTPClient, client), client, values)
		if refusal := new(oauth2.RetrieveError); errors.As(err, &refusal) {
			err = describeRefusal(refusal)
		}
		if err != nil {
			return "", 0, err
		}
		life := unknownLife
		if !token.Expiry.IsZero() {
			life = time.Until(token.Expiry)
		}
		if life <= 0 {
			return "", 0, errors.New("the new token has already expired; check the gateway's clock")
		}
		return token.AccessToken, max(life-renewBefore, life/2), nil
	})
}

// describeRefusal keeps only the standard error code. The rest of the answer may
// quote what was sent.
func describeRefusal(refusal *oauth2.RetrieveError) error {
	answer := struct{ Error string }{refusal.ErrorCode}
	_ = json.Unmarshal(refusal.Body, &answer) // it need not be JSON
	if len(answer.Error) > 40 || !errorCode().MatchString(answer.Error) {
		answer.Error = "no error code"
	}
	return fmt.Errorf("the token service answered %d (%s); check the credential's settings and secrets", refusal.Response.StatusCode, answer.Error)
}

var errorCode = lazy.Regexp(`^[a-z_]+$`)
