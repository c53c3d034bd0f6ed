package argv

import (
	"errors"
	"fmt"
	"strings"
)

// Quote returns the line that a shell would split into these words.
func Quote(words []string) string {
	var line strings.Builder
	for i, word := range words {
		if i > 0 {
			line.WriteByte(' ')
		}
		if word != "" && !strings.ContainsFunc(word, execNeedsQuotes) {
			line.WriteString(word)
		} else {
			line.WriteString("'" + strings.ReplaceAll(word, "'", `'\''`) + "'")
		}
	}
	return line.String()
}

func execNeedsQuotes(r rune) bool {
	return !execIsAlphanumeric(r) && !strings.ContainsRune("/-_.=:,+@%", r)
}

func execIsAlphanumeric(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
}

// Split reads one simple command as a shell would, and expands nothing.
func Split(line string) (words []string, _ error) {
	var (
		word   []byte
		inWord bool
		quote  byte
	)
	line = strings.TrimSpace(line)
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case quote != 0 && c == quote:
			quote = 0
		case quote == '\'':
			word = append(word, c)
		case c == '\\' && i+1 < len(line) && (quote == 0 || strings.IndexByte("\"\\$`", line[i+1]) >= 0):
			i++
			word, inWord = append(word, line[i]), true
		case c == '$' || c == '`' || quote == 0 && strings.IndexByte("|&;<>()\n", c) >= 0:
			return nil, fmt.Errorf("a shell would act on %q; write one command as its program gets it, or put that in single quotes", c)
		case quote != 0:
			word = append(word, c)
		case c == '\'' || c == '"':
			quote, inWord = c, true
		case c != ' ' && c != '\t':
			word, inWord = append(word, c), true
		case inWord:
			words, word, inWord = append(words, string(word)), word[:0], false
		}
	}
	if quote != 0 {
		return nil, errors.New("a quote in the command is not closed")
	}
	if inWord {
		words = append(words, string(word))
	}
	return words, nil
}
