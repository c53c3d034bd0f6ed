package credentials

import (
	"bytes"
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

func TestRacersAgreeOnOneKey(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state", "some.key")
	keys := make([][]byte, 8)
	var generating, racers sync.WaitGroup
	generating.Add(len(keys))
	for i := range keys {
		racers.Go(func() {
			var err error
			keys[i], err = readKeyFile(path, func() ([]byte, error) {
				generating.Done()
				generating.Wait() // until every racer has found the key missing
				return []byte(rand.Text()), nil
			})
			if err != nil {
				t.Error(err)
			}
		})
	}
	racers.Wait()
	for _, key := range keys {
		if len(key) == 0 || !bytes.Equal(key, keys[0]) {
			t.Fatalf("the racers got %q", keys)
		}
	}
	entries, err := os.ReadDir(filepath.Dir(path))
	if err != nil || len(entries) != 1 {
		t.Fatalf("the folder holds %v (%v), want only the key", entries, err)
	}
	if info, err := entries[0].Info(); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the key is %v (%v), want mode 0600", info, err)
	}
}

func TestKeyFileProblems(t *testing.T) {
	for file, open := range map[string]func(dir string) error{
		signingKeyFile: func(dir string) error { _, err := OpenSigner(dir); return err },
		authorityFile:  func(dir string) error { _, err := OpenAuthority(dir); return err },
	} {
		for _, tt := range []struct {
			name string
			edit func([]byte) []byte
			mode os.FileMode
			want string // in the error, if there should be one
		}{
			{"saved with CRLF", func(b []byte) []byte { return bytes.ReplaceAll(b, []byte("\n"), []byte("\r\n")) }, 0o600, ""},
			{"saved with a BOM", func(b []byte) []byte { return append([]byte("\ufeff"), b...) }, 0o600, ""},
			{"cut short", func(b []byte) []byte { return b[:60] }, 0o600, "restore it"},
			{"empty", func([]byte) []byte { return nil }, 0o600, "restore it"},
			{"public", bytes.Clone, 0o644, "chmod 600"},
		} {
			t.Run(file+" "+tt.name, func(t *testing.T) {
				path := filepath.Join(t.TempDir(), file)
				check := func(err error) {
					t.Helper()
					if err != nil {
						t.Fatal(err)
					}
				}
				check(open(filepath.Dir(path)))
				content, err := os.ReadFile(path)
				check(err)
				content = tt.edit(content)
				check(os.WriteFile(path, content, 0o600))
				check(os.Chmod(path, tt.mode))

				err = open(filepath.Dir(path))
				if tt.want == "" {
					check(err)
				} else if err == nil || !strings.Contains(err.Error(), path) || !strings.Contains(err.Error(), tt.want) {
					t.Errorf("got %v, want the path and %q", err, tt.want)
				}
				if after, _ := os.ReadFile(path); !bytes.Equal(after, content) {
					t.Error("the key file was overwritten")
				}
			})
		}
	}
}
