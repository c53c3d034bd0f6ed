package audit

import (
	"bufio"
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A Signer signs a checkpoint, and says with which key.
type Signer func(message []byte) (key ed25519.PublicKey, signature []byte)

// The two things that a checkpoint can say of its record.
const (
	reachedMark = "reached" // the log got at least this far
	beginsMark  = "begins"  // retention deleted the files before this header

	checkpointPrefix = "wirelatch-checkpoint-1"
)

// A checkpoint is a signed statement about one record. It is written as one
// word, so that it survives in a log of any format.
type checkpoint struct {
	mark   string
	file   fileName
	chain  string
	number int64 // of the record in its chain; 0 before the first
	hash   string
	time   time.Time // of signing, or for beginsMark that of the header
}

func (c checkpoint) id() ID { return ID(fmt.Sprintf("%s-%d", c.chain, c.number)) }

func (c checkpoint) signed(sign Signer) string {
	message := fmt.Sprintf("%s:%s:%s:%s:%s:%d", checkpointPrefix, c.mark, c.file.stem(), c.id(), c.hash, c.time.Unix())
	key, signature := sign([]byte(message))
	return message + ":" + base64.RawURLEncoding.EncodeToString(key) + ":" + base64.RawURLEncoding.EncodeToString(signature)
}

// checkpointDir has the newest checkpoint of each chain, under the chain's
// random name, which unlike its number is never used again.
func checkpointDir(dir string) string { return filepath.Clean(dir) + "-checkpoints" }

// Trust is what [VerifySigned] believes.
type Trust struct {
	Keys []ed25519.PublicKey

	// Kept names files with checkpoints anywhere in their lines, such as the operator's log.
	Kept []string
}

// checkpoints reads those beside the log and those kept elsewhere, and checks their signatures.
func (t Trust) checkpoints(dir string) (all []checkpoint, _ error) {
	entries, err := os.ReadDir(checkpointDir(dir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	paths := slices.Clone(t.Kept)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") {
			paths = append(paths, filepath.Join(checkpointDir(dir), entry.Name()))
		}
	}
	pattern := regexp.MustCompile(`(` + checkpointPrefix + `:(\w+):([\d-]+):(\w+)-(\d+):([\w-]{43}):(\d+)):([\w-]{43}):([\w-]{86})`)
	for _, path := range paths {
		found, err := t.read(path, pattern)
		if err != nil {
			return nil, err
		}
		if len(found) == 0 {
			return nil, &Break{Place{File: path}, "the file holds no checkpoint"}
		}
		all = append(all, found...)
	}
	return all, nil
}

func (t Trust) read(path string, pattern *regexp.Regexp) (found []checkpoint, _ error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	reader := bufio.NewReader(file)
	for at := (Place{path, 1}); ; at.Line++ {
		line, err := reader.ReadString('\n')
		if match := pattern.FindStringSubmatch(line); match != nil {
			c, err := t.check(match[1:])
			if err != nil {
				return nil, &Break{at, err.Error()}
			}
			found = append(found, c)
		}
		if errors.Is(err, io.EOF) {
			return found, nil
		}
		if err != nil {
			return nil, err
		}
	}
}

func (t Trust) check(parts []string) (checkpoint, error) {
	message, keyName := parts[0], parts[7]
	key, keyErr := base64.RawURLEncoding.DecodeString(keyName)
	signature, signatureErr := base64.RawURLEncoding.DecodeString(parts[8])
	number, numberErr := strconv.ParseInt(parts[4], 10, 64)
	second, secondErr := strconv.ParseInt(parts[6], 10, 64)
	file, ok := parseFileName(parts[2] + fileSuffix)
	switch {
	case !ok || errors.Join(keyErr, signatureErr, numberErr, secondErr) != nil || !ed25519.Verify(key, []byte(message), signature):
		return checkpoint{}, errors.New("the checkpoint does not match its signature")
	case !slices.ContainsFunc(t.Keys, func(trusted ed25519.PublicKey) bool { return trusted.Equal(ed25519.PublicKey(key)) }):
		return checkpoint{}, fmt.Errorf("the checkpoint is signed by the unknown key %s; if your own records show that it was the gateway's, give it with --trust", keyName)
	}
	return checkpoint{parts[1], file, parts[3], number, parts[5], time.Unix(second, 0).UTC()}, nil
}
