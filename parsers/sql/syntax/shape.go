package syntax

import "strings"

// AppendShape appends text with each plain number and string replaced by a
// mark. Texts of one shape have the same tree but for the values of those
// constants. It reports false for text of which that might not be true.
func AppendShape(shape []byte, text string) ([]byte, bool) {
	if strings.IndexByte(text, 0) >= 0 { // it could pass for a mark
		return shape, false
	}
	lexer, copied := Lexer{Text: text}, 0
	for {
		token := lexer.Next()
		if token.Kind == End {
			return append(shape, text[copied:]...), true
		}
		switch mark := markOf(text, token); mark {
		case shapeless:
			return shape, false
		case unmarked:
		default:
			shape = append(append(shape, text[copied:token.Start]...), 0, mark)
			copied = token.Stop
		}
	}
}

const (
	unmarked  = 0   // the token stands for itself
	shapeless = '!' // the text can have no shape
)

func markOf(text string, token Token) byte {
	switch word := text[token.Start:token.Stop]; token.Kind {
	case Word:
		// The constants in U&"x" UESCAPE '!' and FLOAT(24) decide a name.
		if len(word) == 7 && strings.EqualFold(word, "uescape") ||
			len(word) == 5 && strings.EqualFold(word, "float") && byteAt(text, skipBlanks(text, token.Stop)) == '(' {
			return shapeless
		}
	case Number:
		if strings.IndexByte(word, '.') >= 0 {
			return 'd'
		} else if fitsInt4(word) {
			return 'i'
		}
		return 'n'
	case String:
		if token.Stop == len(text) && !closed(word) {
			return shapeless
		}
		return 's'
	default:
	}
	return unmarked
}

func fitsInt4(number string) bool {
	const largest = "2147483647"
	if len(number) >= len(largest) {
		number = strings.TrimLeft(number, "0")
	}
	return len(number) < len(largest) || len(number) == len(largest) && number <= largest
}

// closed reports whether a string that reaches the end of the text also ends.
func closed(quoted string) bool {
	return strings.Count(quoted, "'")%2 == 0 && !strings.Contains(quoted, "--")
}
