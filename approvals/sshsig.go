package approvals

import (
	"bytes"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha512"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"strings"

	"golang.org/x/crypto/ssh"
)

// Signatures are in OpenSSH's SSHSIG format, so that `ssh-keygen -Y verify -n
// wirelatch` can check one from the audit log, and none can serve as a login.
const (
	sshMagic     = "SSHSIG"
	sshNamespace = "wirelatch"
	sshHash      = "sha512"
	minRSABits   = 2048
)

type sshSignature struct {
	Version                   uint32
	Key                       []byte
	Namespace, Reserved, Hash string
	Signature                 []byte
}

func sshMessage(statement []byte) []byte {
	sum := sha512.Sum512(statement)
	return append([]byte(sshMagic), ssh.Marshal(struct {
		Namespace, Reserved, Hash string
		Sum                       []byte
	}{sshNamespace, "", sshHash, sum[:]})...)
}

// SignSSH returns a [Signature]'s Value.
func SignSSH(signer ssh.Signer, statement []byte) (_ []byte, err error) {
	var signature *ssh.Signature
	if chooser, ok := signer.(ssh.AlgorithmSigner); ok && signer.PublicKey().Type() == ssh.KeyAlgoRSA {
		signature, err = chooser.SignWithAlgorithm(rand.Reader, sshMessage(statement), ssh.KeyAlgoRSASHA512)
	} else {
		signature, err = signer.Sign(rand.Reader, sshMessage(statement))
	}
	if err != nil {
		return nil, err
	}
	whole := sshSignature{Version: 1, Key: signer.PublicKey().Marshal(), Namespace: sshNamespace, Hash: sshHash, Signature: ssh.Marshal(signature)}
	return append([]byte(sshMagic), ssh.Marshal(whole)...), nil
}

// VerifySSH is a [Verifier]. Its account says which key signed, as
// [KeyAccount] does, and not whether that key is anyone's.
func VerifySSH(statement, value []byte) (account string, err error) {
	var (
		whole     sshSignature
		signature ssh.Signature
		forged    = errors.New("the signature does not fit what was to be signed")
	)
	value, marked := bytes.CutPrefix(value, []byte(sshMagic))
	if !marked || ssh.Unmarshal(value, &whole) != nil || ssh.Unmarshal(whole.Signature, &signature) != nil {
		return "", forged
	}
	key, err := ssh.ParsePublicKey(whole.Key)
	if err != nil || whole.Version != 1 || whole.Namespace != sshNamespace || whole.Hash != sshHash ||
		signature.Format == ssh.KeyAlgoRSA || key.Verify(sshMessage(statement), &signature) != nil {
		return "", forged
	}
	return "key:" + ssh.FingerprintSHA256(key), nil
}

// KeyAccount returns the account of a public key, given as a line of a .pub
// file or in PEM.
func KeyAccount(text string) (string, error) {
	key, _, options, rest, err := ssh.ParseAuthorizedKey([]byte(text))
	if block, _ := pem.Decode([]byte(text)); block != nil {
		parsed, _ := x509.ParsePKIXPublicKey(block.Bytes) // nil is refused next
		key, err = ssh.NewPublicKey(parsed)
	}
	if err != nil || len(options) > 0 || len(bytes.TrimSpace(rest)) > 0 {
		return "", errors.New(`expected one public key, such as the line in id_ed25519.pub: "ssh-ed25519 AAAA..."`)
	}
	weak := strings.Contains(key.Type(), "-cert-") || key.Type() == "ssh-dss"
	if plain, ok := key.(ssh.CryptoPublicKey); ok {
		if key, ok := plain.CryptoPublicKey().(*rsa.PublicKey); ok {
			weak = weak || key.N.BitLen() < minRSABits
		}
	}
	if weak {
		return "", errors.New("certificates, DSA keys and RSA keys under 2048 bits are not taken; make a key with ssh-keygen -t ed25519")
	}
	return "key:" + ssh.FingerprintSHA256(key), nil
}
