package scrub

import (
	"encoding/base64"
	"encoding/json"
	"html"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/wirelatch/wirelatch/internal/lazy"
)

// spellings lists the ways in which a secret may come back.
func spellings(secret, placeholder string) (needles []needle) {
	if len(secret) < MinLength {
		return nil
	}
	add := func(text, exact, fitted string) {
		if !slices.ContainsFunc(needles, func(n needle) bool { return string(n.text) == text }) {
			word := !slices.ContainsFunc([]byte(text), func(b byte) bool { return !wordBytes[b] })
			needles = append(needles, needle{[]byte(text), []byte(exact), []byte(fit(fitted, len(text))), word})
		}
	}
	add(secret, placeholder, placeholder)
	for _, text := range escapes(secret) {
		add(text, placeholder, placeholder)
	}
	sameLength := fit(placeholder, len(secret))
	add(wide(secret), wide(placeholder), wide(sameLength))
	for _, alphabet := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
		for shift := range 3 {
			// Any other length would garble the rest of the encoded text.
			replacement := insideBase64(alphabet, sameLength, shift)
			add(insideBase64(alphabet, secret, shift), replacement, replacement)
		}
	}
	return needles
}

var (
	percentEscape = lazy.Regexp(`%[0-9A-F]{2}`)
	withoutHTML   = strings.NewReplacer(`\u003c`, "<", `\u003e`, ">", `\u0026`, "&")
)

// escapes covers the habits of the common URL, JSON and HTML writers.
func escapes(secret string) []string {
	query := url.QueryEscape(secret)
	component := strings.ReplaceAll(query, "+", "%20")
	quoted, _ := json.Marshal(secret) // a string always marshals
	inJSON := string(quoted[1 : len(quoted)-1])
	plainJSON := withoutHTML.Replace(inJSON)
	inGo := strconv.Quote(secret) // as in the errors of net/http
	return []string{
		query, component, url.PathEscape(secret), url.QueryEscape(query),
		strings.ReplaceAll(component, "%2F", "/"),
		percentEscape().ReplaceAllStringFunc(query, strings.ToLower),
		inJSON, plainJSON,
		strings.ReplaceAll(plainJSON, "/", `\/`),
		strings.ReplaceAll(inJSON, "=", `\u003d`),
		strings.ReplaceAll(inJSON, "+", `\u002B`),
		inGo[1 : len(inGo)-1],
		html.EscapeString(secret),
	}
}

// wide is ASCII as it appears in UTF-16 of either byte order.
func wide(text string) string { return strings.Join(strings.Split(text, ""), "\x00") }

// insideBase64 returns the characters that text alone decides, when it is
// encoded after shift bytes of something else.
func insideBase64(alphabet *base64.Encoding, text string, shift int) string {
	encoded := alphabet.EncodeToString(append(make([]byte, shift), text...))
	return encoded[(shift*8+5)/6 : (shift+len(text))*8/6]
}

func fit(text string, length int) string {
	return (text + strings.Repeat("*", max(0, length-len(text))))[:length]
}
