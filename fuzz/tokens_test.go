package fuzz

import (
	"strings"
	"testing"
	"time"

	"github.com/wirelatch/wirelatch/credentials"
)

// splice puts text in place of count bytes of original, from a place that wraps around.
func splice(original string, at uint16, count uint8, text string) string {
	start := int(at) % (len(original) + 1)
	return original[:start] + text + original[min(len(original), start+int(count)):]
}

// A changed token never verifies, even with the real one in the cache, and a
// changed seal never opens to other content. <0> to <5> stand for their real parts.
func FuzzTokens(f *testing.F) {
	signer, err := credentials.OpenSigner(f.TempDir())
	must(f, err)
	token, err := signer.Mint("coder", 24*time.Hour, "narrow")
	must(f, err)
	seal, err := signer.Seal("grant", []byte("content"))
	must(f, err)
	p := strings.Split(token+"."+seal, ".")
	parts := strings.NewReplacer("<0>", p[0], "<1>", p[1], "<2>", p[2], "<3>", p[3], "<4>", p[4], "<5>", p[5])
	for _, template := range []string{"<0>.<1>.<2>", "<3>.<4>.<5>", "<0>.<1>.<5>", "<0>.<1>.<2>=", "<0>.<1>.<2>\n", "<0>.<1>.", "eyJhbGciOiJub25lIn0.<1>."} {
		f.Add(template, uint16(0), uint8(0), "")
	}
	f.Add("<0>.<1>.<2>", uint16(60), uint8(1), "_")
	f.Fuzz(func(t *testing.T, template string, at uint16, count uint8, text string) {
		if _, err := signer.Verify(token); err != nil {
			t.Fatal(err)
		}
		shown := splice(parts.Replace(template), at, count, text)
		if claims, err := signer.Verify(shown); (err == nil) != (shown == token) {
			t.Errorf("%q gives %+v, %v; the token is %q", shown, claims, err, token)
		}
		if content, err := signer.Unseal("grant", shown); err == nil && string(content) != "content" {
			t.Errorf("%q opens to %q", shown, content)
		}
	})
}
