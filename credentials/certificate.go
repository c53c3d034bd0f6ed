package credentials

import (
	"context"
	"crypto/tls"
	"fmt"
	"time"
)

// ClientCertificate is a certificate chain and its key, both in PEM.
type ClientCertificate struct {
	Chain, Key Source

	// Password is the rest of a database login.
	Password Password
}

// Load reads the pair anew, so that each handshake has the latest.
func (c ClientCertificate) Load(ctx context.Context, keeper *Keeper) (*tls.Certificate, error) {
	texts, err := keeper.reveal(ctx, c.Chain, c.Key)
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair([]byte(texts[0]), []byte(texts[1]))
	if err != nil {
		return nil, fmt.Errorf("%s and %s are not a certificate and its unencrypted key: %w", c.Chain, c.Key, err)
	}
	if time.Now().After(pair.Leaf.NotAfter) {
		return nil, fmt.Errorf("the certificate in %s expired on %s; renew it", c.Chain, pair.Leaf.NotAfter.Format(time.DateOnly))
	}
	return &pair, nil
}

// Login implements [DatabaseLogin]. Without a user it takes the certificate's
// common name, which is what PostgreSQL compares the user with.
func (c ClientCertificate) Login(ctx context.Context, keeper *Keeper, address string) (Login, error) {
	login, err := c.Password.Login(ctx, keeper, address)
	if err == nil {
		login.Certificate, err = c.Load(ctx, keeper)
	}
	if err == nil && login.User == "" {
		login.User = login.Certificate.Leaf.Subject.CommonName
	}
	return login, err
}
