package credentials

import "net/http"

// Basic is a user and password for HTTP. The agent sends the placeholder as the
// password, under any user name.
type Basic struct {
	Placeholder string
	User        string
	Secret      Source
}

// Check implements [RequestSigner].
func (b Basic) Check(request *http.Request) error {
	value, err := soleHeader(request, "Authorization")
	if _, password, _ := parseBasic(value); value != "" && password != b.Placeholder {
		return errForeign("the password in Authorization: Basic", b.Placeholder)
	}
	return err
}

// Sign implements [RequestSigner].
func (b Basic) Sign(keeper *Keeper, request *http.Request) error {
	if err := b.Check(request); err != nil {
		return err
	}
	password, err := keeper.Read(request.Context(), b.Secret)
	keeper.sending(password)
	if err == nil && request.Header.Get("Authorization") != "" {
		request.SetBasicAuth(b.User, password.Reveal())
	}
	return err
}
