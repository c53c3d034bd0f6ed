package postgres

import (
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
)

// singleByteEncodings are those, by PostgreSQL's names, that a client may use
// beside UTF8. In each a byte is a character, and ASCII means itself.
var singleByteEncodings = map[string]*charmap.Charmap{
	"LATIN1": charmap.ISO8859_1, "LATIN2": charmap.ISO8859_2, "LATIN3": charmap.ISO8859_3, "LATIN4": charmap.ISO8859_4,
	"LATIN5": charmap.ISO8859_9, "LATIN6": charmap.ISO8859_10, "LATIN7": charmap.ISO8859_13, "LATIN8": charmap.ISO8859_14,
	"LATIN9": charmap.ISO8859_15, "LATIN10": charmap.ISO8859_16,
	"ISO_8859_5": charmap.ISO8859_5, "ISO_8859_6": charmap.ISO8859_6, "ISO_8859_7": charmap.ISO8859_7, "ISO_8859_8": charmap.ISO8859_8,
	"WIN866": charmap.CodePage866, "WIN874": charmap.Windows874, "KOI8R": charmap.KOI8R, "KOI8U": charmap.KOI8U,
	"WIN1250": charmap.Windows1250, "WIN1251": charmap.Windows1251, "WIN1252": charmap.Windows1252,
	"WIN1253": charmap.Windows1253, "WIN1254": charmap.Windows1254, "WIN1255": charmap.Windows1255,
	"WIN1256": charmap.Windows1256, "WIN1257": charmap.Windows1257, "WIN1258": charmap.Windows1258,
}

// A charset reads a session's bytes as the server will.
type charset struct {
	client  string
	charmap *charmap.Charmap // nil for UTF-8

	// foreign is set when the server does not keep names in UTF-8, and so cuts
	// and folds those outside ASCII differently from the parser.
	foreign bool
}

func newCharset(client, server string) (charset, error) {
	c := charset{client: client, foreign: server != "UTF8" && server != "SQL_ASCII"}
	if client == "SQL_ASCII" && server != "SQL_ASCII" {
		client = server // the server converts nothing
	}
	if c.charmap = singleByteEncodings[client]; c.charmap == nil && client != "UTF8" && client != "SQL_ASCII" {
		return c, problemf(codeUnsupported, "wirelatch cannot read SQL in the encoding %s; connect with client_encoding=UTF8", client)
	}
	return c, nil
}

// decode reports false for bytes that are not valid in the encoding.
func (c charset) decode(raw []byte) (string, bool) {
	if c.charmap == nil {
		return string(raw), utf8.Valid(raw)
	}
	text, err := c.charmap.NewDecoder().Bytes(raw)
	return string(text), err == nil
}

func (c charset) encode(text string) string {
	if c.charmap == nil {
		return text
	}
	raw, _ := encoding.ReplaceUnsupported(c.charmap.NewEncoder()).String(text) // cannot fail when it replaces
	return raw
}

// maxNameBytes is how much of a statement's or portal's name the server compares.
const maxNameBytes = 63

// name returns what the server will file a statement or portal under.
func (c charset) name(raw []byte) (string, error) {
	if (c.charmap != nil || c.foreign) && !isASCII(raw) {
		return "", malformed("name of a statement or portal, which must be ASCII unless both sides use UTF8")
	}
	return string(raw[:min(len(raw), maxNameBytes)]), nil
}

func isASCII[Text string | []byte](text Text) bool {
	for i := range len(text) {
		if text[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}
