package credentials

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// fixed is a source that always gives its own text.
type fixed string

func (f fixed) String() string { return "fixed " + strconv.Itoa(len(f)) + string(f[:1]) }

func (f fixed) Fetch(context.Context) (string, time.Duration, error) {
	return string(f), time.Hour, nil
}

// A sketch is a request in brief.
type sketch struct{ query, headers, body string }

func (s sketch) request(t *testing.T) *http.Request {
	t.Helper()
	head := "POST /?" + s.query + " HTTP/1.1\nHost: api.test\nContent-Length: " + strconv.Itoa(len(s.body)) + "\n" + s.headers
	request, err := http.ReadRequest(bufio.NewReader(strings.NewReader(strings.TrimSpace(head) + "\n\n" + s.body)))
	if err != nil {
		t.Fatal(err)
	}
	request.Header.Del("Content-Length")
	return request
}

func describe(t *testing.T, request *http.Request) string {
	t.Helper()
	body, _ := io.ReadAll(request.Body)
	if int64(len(body)) != request.ContentLength {
		t.Errorf("%d bytes are declared as %d", len(body), request.ContentLength)
	}
	var text strings.Builder
	_ = request.Header.Write(&text)
	return request.URL.RawQuery + "\n" + text.String() + string(body)
}

const (
	asJSON      = "Content-Type: application/json"
	asForm      = "Content-Type: application/x-www-form-urlencoded"
	asMultipart = "Content-Type: multipart/form-data; boundary=b"
	ownKey      = "a-key-of-the-agents-own-choosing"
)

func parts(namesAndValues ...string) (body string) {
	for pair := range slices.Chunk(namesAndValues, 2) {
		body += "--b\r\nContent-Disposition: form-data; name=" + pair[0] + "\r\n\r\n" + pair[1] + "\r\n"
	}
	return body + "--b--\r\n"
}

var (
	usualKey = APIKey{Placeholder: "PH", Secret: fixed(`real+"key`)}
	namedKey = APIKey{Placeholder: "PH", Secret: fixed(`real+"key`), Places: Places{
		Headers: []string{"Private-Token"}, Query: []string{"api_key"}, Fields: []string{"token", "auth.key"},
	}}
)

func TestTheSecretGoesOnlyInItsPlaces(t *testing.T) {
	const key = `real+"key`
	header := func(text string) sketch { return sketch{headers: text} }
	for _, tt := range []struct {
		name       string
		key        APIKey
		sent, want sketch // an empty want is no change
	}{
		{"bearer", usualKey, header("Authorization: Bearer PH"), header("Authorization: Bearer " + key)},
		{"another scheme", usualKey, header("authorization: Token token=PH"), header("Authorization: Token token=" + key)},
		{"API key", usualKey, header("X-Api-Key: PH"), header("X-Api-Key: " + key)},
		{"Basic password", usualKey, header("Authorization: " + basic("x-access-token", "PH")), header("Authorization: " + basic("x-access-token", key))},
		{"Basic with an address", usualKey, header("Authorization: " + basic("build-robot@example.com", "PH")), header("Authorization: " + basic("build-robot@example.com", key))},
		{"Basic user", usualKey, header("Authorization: " + basic("PH", "")), header("Authorization: " + basic(key, ""))},
		{"no login", usualKey, sketch{}, sketch{}},
		{"anywhere else", usualKey, sketch{"api_key=PH&access_token=PH", asJSON + "\nUser-Agent: PH", `{"token":"PH"}`}, sketch{}},
		{"a named header", namedKey, header("Private-Token: PH"), header("Private-Token: " + key)},
		{"a usual header that is not named", namedKey, header("Authorization: Bearer PH"), sketch{}},
		{"query", namedKey, sketch{query: "z=%2f&api_key=PH&q=PH;x"}, sketch{query: "z=%2f&api_key=real%2B%22key&q=PH;x"}},
		{"form", namedKey, sketch{"", asForm, "text=PH PH&token=PH"}, sketch{"", asForm, "text=PH PH&token=real%2B%22key"}},
		{"JSON", namedKey, sketch{"", asJSON, `{"text":"PH", "token" : "PH" ,"n":1e999}`}, sketch{"", asJSON, `{"text":"PH", "token" : "real+\"key" ,"n":1e999}`}},
		{"nested JSON", namedKey, sketch{"", asJSON, `{"key":"PH","auth":{"key":"PH"}}`}, sketch{"", asJSON, `{"key":"PH","auth":{"key":"real+\"key"}}`}},
		{"a batch", namedKey, sketch{"", asJSON, `[1, {"token":"PH"}]`}, sketch{"", asJSON, `[1, {"token":"real+\"key"}]`}},
		{"the name deeper in JSON", namedKey, sketch{"", asJSON, `{"files":{"token":"PH"},"list":[{"token":"PH"}]}`}, sketch{}},
		{"JSON that claims to be a form", namedKey, sketch{"", asForm, `{"gist":"&token=PH&"}`}, sketch{}},
		{"a text file", namedKey, sketch{"", "Content-Type: text/plain", `token=PH`}, sketch{}},
		{"multipart", namedKey, sketch{"", asMultipart, parts("file", "PH", "token", "PH")}, sketch{"", asMultipart, parts("file", "PH", "token", key)}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			if tt.want == (sketch{}) {
				tt.want = tt.sent
			}
			checked, signed := tt.sent.request(t), tt.sent.request(t)
			if err := tt.key.Check(checked); err != nil || describe(t, checked) != describe(t, tt.sent.request(t)) {
				t.Errorf("Check changed or refused the request: %v", err)
			}
			err := tt.key.Sign(new(Keeper), signed)
			if got, want := describe(t, signed), describe(t, tt.want.request(t)); err != nil || got != want {
				t.Errorf("got %q, %v\nwant %q", got, err, want)
			}
		})
	}
}

func TestAnyOtherValueInItsPlaceIsRefused(t *testing.T) {
	for name, sent := range map[string]sketch{
		"own key":                   {headers: "Private-Token: " + ownKey},
		"own key in a usual header": {headers: "Authorization: Bearer " + ownKey},
		"own key as access_token":   {query: "access_token=" + ownKey},
		"text before":               {headers: "Private-Token: note PH"},
		"text after":                {headers: "Authorization: Bearer PH2"},
		"a list":                    {headers: "Authorization: Bearer " + ownKey + ", Bearer PH"},
		"own key as the scheme":     {headers: "Authorization: " + ownKey + " PH"},
		"to be decoded as Basic":    {headers: "Authorization: Basic PH"},
		"own Basic login":           {headers: "Authorization: " + basic("me", "mine")},
		"own key as the Basic user": {headers: "Authorization: " + basic(ownKey, "PH")},
		"a second header":           {headers: "Private-Token: PH\nprivate-token: " + ownKey},
		"an empty header first":     {headers: "Private-Token:\nPrivate-Token: " + ownKey},
		"a header with underscores": {headers: "Private_Token: " + ownKey},
		"own key in the query":      {query: "api_key=" + ownKey},
		"a second parameter":        {query: "api_key=PH&api_key=PH"},
		"in another case":           {query: "API_KEY=PH"},
		"escaped":                   {query: "api%5Fkey=" + ownKey},
		"as an array":               {query: "api_key[]=" + ownKey},
		"as PHP reads it":           {query: "api.key=" + ownKey},
		"after a semicolon":         {query: "gist=x;api_key=PH"},
		"own key in a form":         {"", asForm, "token=" + ownKey},
		"own key in JSON":           {"", asJSON, `{"\u0074oken":"` + ownKey + `"}`},
		"own key in nested JSON":    {"", asJSON, `{"auth":{"key":["PH"]}}`},
		"a second member":           {"", asJSON, `{"token":"PH","token":"PH"}`},
		"a member in another case":  {"", asJSON, `{"Auth":{"key":"` + ownKey + `"}}`},
		"broken JSON":               {"", asJSON, `{"token":"PH"} {}`},
		"JSON as plain text":        {"", "Content-Type: text/plain", `{"token":"` + ownKey + `"}`},
		"a form without a type":     {"", "", "token=" + ownKey},
		"own key in multipart":      {"", asMultipart, parts("token", ownKey)},
		"as an uploaded file":       {"", asMultipart, parts("token; filename=a", "PH")},
		"a compressed body":         {"", asJSON + "\nContent-Encoding: gzip", "{}"},
		"a body past the limit":     {"", asForm, strings.Repeat("a", maxFieldBody+1)},
	} {
		if err := namedKey.Check(sent.request(t)); err == nil || strings.Contains(err.Error(), ownKey) {
			t.Errorf("%s: Check gave %v", name, err)
		}
		if namedKey.Sign(new(Keeper), sent.request(t)) == nil {
			t.Errorf("%s: it was signed", name)
		}
	}
	request := sketch{headers: "Private-Token: PH"}.request(t)
	request.Trailer = http.Header{"Private-Token": nil}
	if namedKey.Check(request) == nil {
		t.Error("a second copy among the trailers passed")
	}
}
