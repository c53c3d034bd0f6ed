package credentials

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/wirelatch/wirelatch/internal/lazy"
)

// APIKey is one secret that takes the place of its placeholder in a request.
// Only a whole value is swapped, and only in the places named, so that the agent
// cannot have the secret written into text of its own.
type APIKey struct {
	Placeholder string

	// The secret is read from Secret or, if that is nil, got from Issuer.
	Secret Source
	Issuer Issuer

	Places Places
}

// Places are where in a request a secret belongs. With none named, they are the
// Authorization and X-Api-Key headers.
type Places struct {
	Headers []string // in canonical form
	Query   []string
	Fields  []string // of a form or of JSON, where a dot steps into an object
}

// HeaderNames are the headers in which the placeholder is swapped.
func (p Places) HeaderNames() []string {
	if len(p.Headers)+len(p.Query)+len(p.Fields) == 0 {
		return usualHeaders
	}
	return p.Headers
}

// Most servers take a login here whatever else they accept, so these never
// carry a value of the agent's own, even where the secret belongs elsewhere.
var (
	usualHeaders = []string{"Authorization", "X-Api-Key"}
	usualQuery   = []string{"access_token"}
)

// Check implements [RequestSigner].
func (k APIKey) Check(request *http.Request) error { return k.swap(request, nil) }

// Sign implements [RequestSigner]. It reads the secret even for a request
// without the placeholder, whose response is searched for it all the same.
func (k APIKey) Sign(keeper *Keeper, request *http.Request) (err error) {
	var secret Secret
	if k.Secret != nil {
		secret, err = keeper.Read(request.Context(), k.Secret)
	} else {
		secret, err = k.Issuer.Token(request.Context(), keeper)
	}
	if err != nil {
		return err
	}
	keeper.sending(secret)
	return k.swap(request, &secret)
}

// swap checks every place, and fills them if it is given the secret. One walk
// does both, so that what is filled is exactly what was checked.
func (k APIKey) swap(request *http.Request, secret *Secret) error {
	headers := k.Places.HeaderNames()
	for _, name := range slices.Concat(headers, without(usualHeaders, headers)) {
		value, err := soleHeader(request, name)
		if err != nil {
			return err
		}
		if value == "" {
			continue
		}
		fill := k.headerFiller(name, value)
		if fill == nil {
			return errForeign(name, k.Placeholder)
		}
		if secret != nil && slices.Contains(headers, name) {
			request.Header.Set(name, fill(secret.Reveal()))
		}
	}
	if _, err := (filling{k.Placeholder, usualQuery, nil}).form(request.URL.RawQuery); err != nil {
		return err
	}
	query, err := filling{k.Placeholder, k.Places.Query, secret}.form(request.URL.RawQuery)
	if err != nil {
		return err
	}
	request.URL.RawQuery = query
	return filling{k.Placeholder, k.Places.Fields, secret}.body(request)
}

func without(names, unwanted []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(unwanted, name) })
}

// scheme is what may come before a key, as in "Bearer " or "Token token=".
var scheme = lazy.Regexp(`^[A-Za-z][A-Za-z0-9-]{0,18} +((token|key|apikey)=)?$`)

// headerFiller returns nil unless the value is the placeholder in a usual wrapping.
func (k APIKey) headerFiller(name, value string) func(secret string) string {
	if user, password, ok := parseBasic(value); ok {
		switch {
		case user == k.Placeholder && password == k.Placeholder:
			return func(secret string) string { return basic(secret, secret) }
		case user == k.Placeholder && isNoKey(password):
			return func(secret string) string { return basic(secret, password) }
		case password == k.Placeholder && isNoKey(user):
			return func(secret string) string { return basic(user, secret) }
		}
		return nil
	}
	prefix, ok := strings.CutSuffix(value, k.Placeholder)
	// After Basic the server would decode the secret, and might quote the result.
	wrapped := prefix == "Bearer " || (strings.HasSuffix(name, "Authorization") && scheme().MatchString(prefix) && !strings.EqualFold(strings.TrimSpace(prefix), "basic"))
	if !ok || (prefix != "" && !wrapped) {
		return nil
	}
	return func(secret string) string { return prefix + secret }
}

// isNoKey reports whether the other half of a Basic login is a mere name. Some
// servers take a key from either half.
func isNoKey(text string) bool { return len(text) < 20 || strings.Contains(text, "@") }

func parseBasic(value string) (user, password string, ok bool) {
	if len(value) < 6 || !strings.EqualFold(value[:6], "Basic ") {
		return "", "", false
	}
	return (&http.Request{Header: http.Header{"Authorization": {value}}}).BasicAuth()
}

func basic(user, password string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
}

// soleHeader returns a header's value, unless a server could find another.
func soleHeader(request *http.Request, name string) (string, error) {
	for other, values := range request.Header {
		if len(other) == len(name) && alike(other, name) && (other != name || len(values) > 1) {
			return "", errAmbiguous(name)
		}
	}
	for other := range request.Trailer {
		if alike(other, name) {
			return "", errAmbiguous(name)
		}
	}
	return request.Header.Get(name), nil
}

var separators = strings.NewReplacer("-", "_", ".", "_", " ", "_")

// alike reports whether some server reads two names as one: CGI and PHP merge
// separators, and many ignore case or take name[] for name.
func alike(given, name string) bool {
	if !strings.Contains(name, "[") {
		given, _, _ = strings.Cut(strings.TrimLeft(given, "["), "[")
		given = strings.TrimRight(given, "]")
	}
	return strings.EqualFold(separators.Replace(strings.TrimSpace(given)), separators.Replace(name))
}

// Neither error quotes the agent's value, which may be someone's real secret.

func errForeign(place, placeholder string) error {
	return fmt.Errorf("%s may hold only the placeholder %s, which the gateway swaps for the real credential", place, placeholder)
}

func errAmbiguous(place string) error {
	return fmt.Errorf("%s carries the credential, so send it once, spelled exactly so", place)
}
