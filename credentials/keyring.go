package credentials

import (
	"bytes"
	"fmt"
	"time"
)

// Keys keeps the gateway's private keys by name.
type Keys interface {
	// Load returns a key, first storing what generate makes if there is none.
	// Processes that race all get the winner's.
	Load(name string, generate func() ([]byte, error)) ([]byte, error)

	// Replace changes a key at once or not at all.
	Replace(name string, content []byte) error

	// Place says where a key is, for an error.
	Place(name string) string
}

// KeyNames lists every key that a gateway may have.
func KeyNames() []string {
	return []string{signingKeyFile, authorityFile, identityFile, wireGuardFile}
}

// A generation is one of the keys in a file. The newest comes first, and each
// of the others follows a line that says when it stops counting.
type generation struct {
	content []byte
	until   time.Time // zero for the newest
}

const retiredLine = "Retired, and good until "

func counts(until time.Time) bool { return until.IsZero() || time.Now().Before(until) }

func loadGenerations(keys Keys, name string, generate func() ([]byte, error)) ([]generation, error) {
	content, err := keys.Load(name, generate)
	if err != nil {
		return nil, err
	}
	parts := bytes.Split(content, []byte(retiredLine))
	all := []generation{{content: parts[0]}}
	for _, part := range parts[1:] {
		line, rest, _ := bytes.Cut(part, []byte("\n"))
		until, err := time.Parse(time.RFC3339, string(bytes.TrimSpace(line)))
		if err != nil {
			return nil, errUnusableKey(keys.Place(name), err)
		}
		all = append(all, generation{rest, until})
	}
	return all, nil
}

// rotate puts a new key in front. No older one counts after until, and only what
// retain returns is kept of each.
func rotate(keys Keys, name string, generate func() ([]byte, error), until time.Time, retain func(generation) ([]byte, error)) error {
	older, err := loadGenerations(keys, name, generate)
	if err != nil {
		return err
	}
	content, err := generate()
	if err != nil {
		return err
	}
	for _, old := range older {
		if old.until.IsZero() || until.Before(old.until) {
			old.until = until
		}
		if kept, err := retain(old); err != nil {
			return errUnusableKey(keys.Place(name), err)
		} else if kept != nil {
			content = fmt.Appendf(content, "%s%s\n%s\n", retiredLine, old.until.UTC().Format(time.RFC3339), bytes.TrimSpace(kept))
		}
	}
	return keys.Replace(name, content)
}
