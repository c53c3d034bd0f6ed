package credentials

import "context"

// Password logs in to a database by name. Without a Secret it suits servers
// that trust the gateway's socket or address.
type Password struct {
	User   string
	Secret Source
}

// Login implements [DatabaseLogin].
func (p Password) Login(ctx context.Context, keeper *Keeper, _ string) (login Login, err error) {
	login.User = p.User
	if p.Secret != nil {
		login.Password, err = keeper.Read(ctx, p.Secret)
	}
	return login, err
}
