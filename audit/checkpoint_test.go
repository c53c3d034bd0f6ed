package audit

import (
	"crypto/ed25519"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// A signedLog has two chains of several files each, and the operator's log.
type signedLog struct {
	dir, printed string
	options      Options
	trust        Trust
}

func newSignedLog(t *testing.T) *signedLog {
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	s := &signedLog{dir: filepath.Join(t.TempDir(), "audit"), printed: filepath.Join(t.TempDir(), "serve.log"), trust: Trust{Keys: []ed25519.PublicKey{public}}}
	printed, err := os.Create(s.printed)
	must(t, err)
	t.Cleanup(func() { _ = printed.Close() })
	s.options = Options{MaxFileBytes: 800, Log: slog.New(slog.NewJSONHandler(printed, nil))}
	s.options.Sign = func(message []byte) (ed25519.PublicKey, []byte) { return public, ed25519.Sign(private, message) }
	s.run(t)
	s.run(t)
	return s
}

func (s *signedLog) run(t *testing.T) {
	log := open(t, s.dir, s.options)
	for range 4 {
		decide(t, log, allowed("coder", "SELECT 1"))
	}
	must(t, log.Close())
}

func (s *signedLog) want(t *testing.T, problem string) Report {
	t.Helper()
	report, err := VerifySigned(s.dir, s.trust)
	if _, broken := errors.AsType[*Break](err); (problem == "" && err != nil) || (problem != "" && (!broken || !strings.Contains(err.Error(), problem))) {
		t.Fatalf("got %v, want %q", err, problem)
	}
	return report
}

func (s *signedLog) remove(t *testing.T, pattern string) {
	paths, err := filepath.Glob(s.dir + pattern)
	must(t, err)
	for _, path := range paths {
		must(t, os.Remove(path))
	}
}

func TestCheckpointsFindACutTail(t *testing.T) {
	for problem, change := range map[string]func(*signedLog){
		"": func(s *signedLog) { appendTo(t, fileName{2, 2}.in(s.dir), `{"id":"torn`) },
		"was cut": func(s *signedLog) {
			must(t, rewrite(fileName{2, 2}.in(s.dir), func(text string) string { return text[:len(text)-1] }))
		},
		"was rewritten at": func(s *signedLog) {
			_, forged, err := readHeader(s.dir, fileName{2, 2})
			must(t, err)
			must(t, rewrite(fileName{2, 2}.in(s.dir), func(text string) string {
				var out []byte
				for line := range strings.Lines(strings.ReplaceAll(text, "coder", "other")) {
					out = forged.last.seal(append(out, line[:len(line)-sealBytes]...), len(out))
				}
				return string(out)
			}))
		},
		"a checkpoint shows": func(s *signedLog) { s.remove(t, "/000002-*") },
		"has no checkpoint":  func(s *signedLog) { s.remove(t, "/000002-000002*"); s.remove(t, "-checkpoints/*") },
		"unknown key":        func(s *signedLog) { s.trust.Keys = nil },
		"its signature": func(s *signedLog) {
			s.trust.Kept = []string{s.printed}
			must(t, rewrite(s.printed, func(text string) string { return strings.ReplaceAll(text, ":000002-", ":000003-") }))
		},
	} {
		s := newSignedLog(t)
		change(s)
		s.want(t, problem)
		s.run(t) // a restart covers nothing up
		s.want(t, problem)
	}
}

func TestPrintedCheckpointsOutliveTheStateFolder(t *testing.T) {
	s := newSignedLog(t)
	header, _, err := readHeader(s.dir, fileName{2, 1})
	must(t, err)
	s.remove(t, "/000002-*")
	s.remove(t, "-checkpoints/"+header.chain)
	s.want(t, "")
	s.trust.Kept = []string{s.printed}
	s.want(t, "was cut")
}

func TestRetentionIsToldFromTampering(t *testing.T) {
	s := newSignedLog(t)
	s.trust.Kept = []string{s.printed}
	log := open(t, s.dir, s.options)
	must(t, log.Close())
	header, _, err := readHeader(s.dir, fileName{2, 2})
	must(t, err)
	cutoff := header.time.Add(time.Microsecond)
	for _, name := range []fileName{{1, 1}, {1, 2}, {2, 1}} {
		must(t, os.Chtimes(name.in(s.dir), header.time, header.time))
	}
	log.keeper.retention = time.Hour
	must(t, log.keeper.expire(cutoff.Add(time.Hour)))
	if report := s.want(t, ""); report.Files != 2 || report.Unsigned != 0 || report.ExpiredBefore.Unix() != header.time.Unix() {
		t.Errorf("report is %+v", report)
	}
	s.remove(t, "/000002-*")
	s.want(t, "000002-000002.jsonl: the file is missing")
}

func TestTheFileInUseExpiresToo(t *testing.T) {
	s := newSignedLog(t)
	s.options.Retention = time.Hour
	log := open(t, s.dir, s.options)
	decide(t, log, allowed("coder", "old"))
	must(t, log.keeper.expire(time.Now()))
	if report := s.want(t, ""); report.Records != 9 {
		t.Errorf("before any is due, report is %+v", report)
	}
	must(t, log.keeper.expire(time.Now().Add(2*time.Hour)))
	decide(t, log, allowed("coder", "new"))
	must(t, log.Close())
	wantRecords(t, readAll(t, s.dir), EventRetention, "new")
	s.want(t, "")
}

func TestARunningLogIsSignedAndIndexedAndKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSignedLog(t)
		decide(t, open(t, s.dir, s.options), allowed("coder", "SELECT 2"))
		if report := s.want(t, ""); report.Unsigned != 1 {
			t.Errorf("at once, report is %+v", report)
		}
		time.Sleep(2 * expireInterval)
		if report := s.want(t, ""); report.Unsigned != 0 || report.Records != 9 {
			t.Errorf("later, report is %+v", report)
		}
		if result, err := (Folder{Dir: s.dir}).Search(t.Context(), Query{Text: "absent", Budget: 1}, nil); err != nil || result.Bounded {
			t.Errorf("a search ended with %+v and %v", result, err)
		}
	})
}
