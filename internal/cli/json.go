package cli

import (
	"encoding/json"
	"fmt"
	"strings"
	"unicode/utf16"

	"github.com/wirelatch/wirelatch/internal/plaintext"
)

// JSON returns value as indented JSON that is safe on a terminal: characters
// that cannot be seen are written as escapes, and so decode as they were.
func JSON(value any) (string, error) {
	var encoded, text strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(value); err != nil {
		return "", err
	}
	for _, r := range encoded.String() {
		if r == '\n' || plaintext.Visible(r) {
			text.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&text, `\u%04x`, unit)
		}
	}
	return text.String(), nil
}
