package credentials

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/feature/rds/auth"
)

// AWSKeys says where an access key is kept. The SDK's own search is never used,
// so the gateway signs only with what its configuration names.
type AWSKeys struct {
	ID, Secret   Source
	SessionToken Source // may be nil

	// Document stands for all three: JSON as a credential_process prints it.
	Document Source
}

func (k AWSKeys) read(ctx context.Context, keeper *Keeper) (aws.Credentials, error) {
	values, err := keeper.reveal(ctx, k.ID, k.Secret, k.SessionToken, k.Document)
	if err != nil {
		return aws.Credentials{}, err
	}
	if k.Document == nil {
		return aws.Credentials{AccessKeyID: strings.TrimSpace(values[0]), SecretAccessKey: strings.TrimSpace(values[1]), SessionToken: strings.TrimSpace(values[2])}, nil
	}
	var document struct {
		AccessKeyID, SecretAccessKey, SessionToken string
		Expiration                                 time.Time
	}
	if json.Unmarshal([]byte(values[3]), &document) != nil || document.AccessKeyID == "" || document.SecretAccessKey == "" {
		return aws.Credentials{}, fmt.Errorf("%s is not JSON with AccessKeyId and SecretAccessKey, as `aws configure export-credentials` prints", k.Document)
	}
	if !document.Expiration.IsZero() && time.Now().After(document.Expiration) {
		return aws.Credentials{}, fmt.Errorf("the keys from %s have expired; sign in to AWS again", k.Document)
	}
	return aws.Credentials{
		AccessKeyID:     keeper.Remember(document.AccessKeyID).Reveal(),
		SecretAccessKey: keeper.Remember(document.SecretAccessKey).Reveal(),
		SessionToken:    keeper.Remember(document.SessionToken).Reveal(),
	}, nil
}

// RDSLogin logs in to Amazon RDS or Aurora with an IAM token for a password.
type RDSLogin struct {
	User, Region string
	Keys         AWSKeys
}

// Login implements [DatabaseLogin].
func (r RDSLogin) Login(ctx context.Context, keeper *Keeper, address string) (Login, error) {
	keys, err := r.Keys.read(ctx, keeper)
	if err != nil {
		return Login{}, err
	}
	name := fmt.Sprintf("an IAM token for %s at %s in %s", r.User, address, r.Region)
	token, err := keeper.cached(ctx, name, []string{keys.AccessKeyID, keys.SecretAccessKey, keys.SessionToken}, func(ctx context.Context) (string, time.Duration, error) {
		provider := aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) { return keys, nil })
		token, err := auth.BuildAuthToken(ctx, address, r.Region, r.User, provider)
		return token, 5 * time.Minute, err // of its 15
	})
	return Login{User: r.User, Password: token}, err
}
