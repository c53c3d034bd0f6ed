package scrub

import (
	"bytes"
	"encoding/base64"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"
)

const (
	secret      = "sk-9fQ2/xL+7mZ=w4Tb8RkYv1Ne5HcJ0aUd3Gs6Pq" //nolint:gosec // made up
	placeholder = "wirelatch-placeholder-api"
	cut         = placeholder + "****************" // as long as the secret
)

var known = New(placeholder, secret)

func TestSpellings(t *testing.T) {
	for name, text := range map[string]string{
		"as it is":      secret,
		"in a query":    "sk-9fQ2%2FxL%2B7mZ%3Dw4Tb8RkYv1Ne5HcJ0aUd3Gs6Pq",
		"in lower case": "sk-9fQ2%2fxL%2b7mZ%3dw4Tb8RkYv1Ne5HcJ0aUd3Gs6Pq",
		"escaped twice": "sk-9fQ2%252FxL%252B7mZ%253Dw4Tb8RkYv1Ne5HcJ0aUd3Gs6Pq",
		"by Python":     "sk-9fQ2/xL%2B7mZ%3Dw4Tb8RkYv1Ne5HcJ0aUd3Gs6Pq",
		"by PHP":        `sk-9fQ2\/xL+7mZ=w4Tb8RkYv1Ne5HcJ0aUd3Gs6Pq`,
		"by Gson":       `sk-9fQ2/xL+7mZ\u003dw4Tb8RkYv1Ne5HcJ0aUd3Gs6Pq`,
		"by .NET":       `sk-9fQ2/xL\u002B7mZ=w4Tb8RkYv1Ne5HcJ0aUd3Gs6Pq`,
	} {
		if got := known.Replace("<" + text + ">"); got != "<"+placeholder+">" {
			t.Errorf("%s: got %q", name, got)
		}
	}
	if got := known.Replace("\x00" + wide(secret)); got != "\x00"+wide(placeholder) {
		t.Errorf("UTF-16: got %q", got)
	}
	if got := New("P", ` pa"ss<word `).Replace(`pa\"ss\u003cword pa\"ss<word pa&#34;ss&lt;word`); got != "P P P" {
		t.Errorf("quoted: got %q", got)
	}
	if New("P", "short").Contains("a short word") {
		t.Error("a word below the least length was looked for")
	}
}

func TestBase64StaysValidAtEveryAlignment(t *testing.T) {
	for _, alphabet := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
		for _, before := range []string{"", "a", "ab", "user:"} {
			plain, err := alphabet.DecodeString(known.Replace(alphabet.EncodeToString([]byte(before + secret + " after"))))
			if text := string(plain); err != nil || !strings.HasPrefix(text, before) || !strings.HasSuffix(text, " after") || !strings.Contains(text, placeholder[1:]) {
				t.Errorf("after %q: got %q, %v", before, plain, err)
			}
		}
	}
}

// pieces yields text in reads of random sizes.
func pieces(random *rand.Rand, text string) io.Reader {
	var readers []io.Reader
	for text != "" {
		n := min(len(text), 1+random.IntN(50))
		readers, text = append(readers, strings.NewReader(text[:n])), text[n:]
	}
	return io.MultiReader(readers...)
}

func TestAnySplitGivesTheSameResult(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // a seeded test
	secrets := []string{secret + "-longer", secret, "two words!", "aaaaab", "three\nshort\nlines"}
	set := New("#", secrets...)
	oracle := strings.NewReplacer(secrets[0], "#", secrets[1], "#", secrets[2], "#", secrets[3], "#", secrets[4], "#")
	words := append([]string{secret[:9], secret[:1], "-long", "two ", "aaa", "three\n", " ", "\n", "x"}, secrets...)
	for range 3000 {
		var text string
		for range random.IntN(12) {
			text += words[random.IntN(len(words))]
		}
		got, err := io.ReadAll(iotest.OneByteReader(set.reader(pieces(random, text), exact)))
		if want := oracle.Replace(text); err != nil || string(got) != want {
			t.Fatalf("%q became %q, want %q (%v)", text, got, want, err)
		}
		got, _ = io.ReadAll(set.reader(pieces(random, text), fitted))
		if len(got) != len(text) || set.Contains(string(got)) {
			t.Fatalf("%q became %q at a fixed length", text, got)
		}
	}
}

func TestWhatIsHeldBack(t *testing.T) {
	for text, want := range map[string]string{
		"data: hello\n\n":           "",
		`{"word":"ask-me"}`:         "",
		"key " + secret[:1]:         secret[:1],
		"key " + secret[:30]:        secret[:30],
		"key " + secret[:30] + "\n": "",
		// A wrong guess is held like a right one, or the agent could tell them apart.
		"key sk-0000": "sk-0000",
		"key skip":    "skip",
	} {
		if _, held := known.replace([]byte(text), exact, false); string(held) != want {
			t.Errorf("of %q, %q is held; want %q", text, held, want)
		}
	}
}

func TestABrokenStreamDropsWhatWasHeld(t *testing.T) {
	broken := io.MultiReader(strings.NewReader("key "+secret[:30]), iotest.ErrReader(io.ErrUnexpectedEOF))
	if got, err := io.ReadAll(known.reader(broken, exact)); string(got) != "key " || err == nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(data)
	return data
}

func BenchmarkStream(b *testing.B) {
	var rotated []string
	for i := range 16 {
		rotated = append(rotated, base64.StdEncoding.EncodeToString(noise(1000)[i*30:][:30]))
	}
	text := bytes.Repeat([]byte(`{"id":12345,"name":"some ordinary text","url":"https://example.com/a/b"}`+"\n"), 100_000)
	for _, bench := range []struct {
		name string
		set  *Set
		data []byte
	}{
		{"binary", known, noise(8 << 20)},
		{"text", known, text},
		{"text, 16 secrets", New(placeholder, rotated...), text},
		{"text, shortest secret", New(placeholder, "hunter"), text},
	} {
		b.Run(bench.name, func(b *testing.B) {
			b.SetBytes(int64(len(bench.data)))
			b.ReportAllocs()
			space := make([]byte, 32<<10)
			for b.Loop() {
				if _, err := io.CopyBuffer(struct{ io.Writer }{io.Discard}, bench.set.reader(bytes.NewReader(bench.data), fitted), space); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
