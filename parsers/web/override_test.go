package web_test

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"unicode"

	"github.com/wirelatch/wirelatch/parsers/web"
)

const asMultipart = "Content-Type: multipart/form-data; boundary=----FormBoundary7"

func part(disposition, content string) string {
	return "------FormBoundary7\r\nContent-Disposition: form-data; " + disposition + "\r\n\r\n" + content + "\r\n"
}

func TestMethodInABody(t *testing.T) {
	const (
		plain, both, refused = "post /x", "post /x, delete /x", "!_method field"
		end                  = "------FormBoundary7--\r\n"
	)
	form, json, multipart := line("POST /x", asForm), line("POST /x", asJSON), line("POST /x", asMultipart)
	cases := []effectCase{
		{form.with("a=1&_method=delete"), both},
		{form.with("a=1;%5Fmethod=DELETE"), both},
		{form.with(strings.Repeat("+%20", 100) + ".method=DELETE"), both},
		{form.with("[_method]=DELETE"), both},
		{form.with("payment_method=card&method=DELETE&note=_method%3DDELETE"), plain},
		{line("POST /x").with("_method=DELETE"), refused},
		{line("POST /x", asForm+",text/plain").with("_method=DELETE"), refused},
		{line("POST /x", "Content-Type: multipart/form-data").with("_method=DELETE"), refused},
		{line("POST /x", "Content-Type: text/plain").with("_method=DELETE"), plain},
		{line("PUT /x", asForm).with("_method=DELETE"), "put /x"},

		{json.with(`{"a": "}\\", "b": [{}], "\u005fmethod" : "DELETE"}`), both},
		{json.with(`{"_method": "POST", "_method": "DELETE"}`), refused},
		{line("POST /x", "Content-Type: text/plain; x=/json").with(`{"_method": "DELETE"}`), refused},
		{json.with(`{"a": {"_method": "DELETE"}, "text": "\"_method\": \"DELETE\" &_method=DELETE", "b": "_method"}`), plain},

		{multipart.with(part(`name="a"`, "1") + part(`name="_method"`, "DELETE") + end), refused},
		{multipart.with(part("name=a;\r\n NAME=\\_method", "DELETE") + end), refused},
		{multipart.with(part("x="+strings.Repeat("y", 20_000)+"; name=_method", "DELETE") + end), refused},
		{line("POST /x", asMultipart+"; boundary=other").with(part(`name="a"`, "DELETE") + end), refused},
		{multipart.with(part(`name="payment_method"; filename="_method.html"`, `<input name="_method" value="DELETE">`) + end), plain},
		{multipart.with(part(`name="file"`, "------FormBoundary77"+strings.Repeat("y", 20_000)) + end), plain},
	}
	for c := range unicode.MaxRune {
		if unicode.IsSpace(c) {
			cases = append(cases, effectCase{form.with("a=1&" + string(c) + "_method=DELETE"), both})
		}
	}
	checkEffects(t, cases)

	// With Expect the body is not waited for, and is searched as it is sent.
	for _, tt := range cases {
		reading := line(append(tt.message.lines[:len(tt.message.lines):len(tt.message.lines)], "Expect: 100-continue")...).with(tt.message.body).read(t)
		sent, err := io.ReadAll(reading.Guard(io.NopCloser(iotest.OneByteReader(strings.NewReader(tt.message.body)))))
		if overrides := tt.want == both || tt.want == refused; overrides && (!errors.Is(err, web.ErrOverride) || strings.Contains(strings.ToUpper(string(sent)), "DELETE")) {
			t.Errorf("%v: sent %.200q (%v)", tt.message, sent, err)
		} else if !overrides && (err != nil || string(sent) != tt.message.body) {
			t.Errorf("%v was not sent whole: %v", tt.message, err)
		}
	}
}

func TestAKeyIsFoundAfterAnyStringInAnyPieces(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // seeded, to be repeatable
	for range 2000 {
		var value strings.Builder
		for range random.IntN(12) {
			value.WriteString([]string{`\\`, `\"`, `\n`, "}", ":", `\"_method\":`, strings.Repeat("x", 70)}[random.IntN(7)])
		}
		key := []string{"_method", "method"}[random.IntN(2)]
		body := `{"a": "` + value.String() + `", "` + key + `": "DELETE"}`
		var pieces []io.Reader
		for piece := range slices.Chunk([]byte(body), 1+random.IntN(9)) {
			pieces = append(pieces, bytes.NewReader(piece))
		}
		reading := line("POST /x", asJSON, "Expect: 100-continue").with(body).read(t)
		if _, err := io.ReadAll(reading.Guard(io.NopCloser(io.MultiReader(pieces...)))); errors.Is(err, web.ErrOverride) != (key == "_method") {
			t.Fatalf("%s gave %v", body, err)
		}
	}
}
