package credentials

import (
	"errors"
	"net/url"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

func newSigner(t *testing.T, dir string) *Signer {
	t.Helper()
	signer, err := OpenSigner(dir)
	if err != nil {
		t.Fatal(err)
	}
	return signer
}

func mintToken(t *testing.T, signer *Signer) string {
	t.Helper()
	token, err := signer.Mint("coder", time.Hour)
	if err != nil {
		t.Fatal(err)
	}
	return token
}

func TestTokenWorksInAnotherProcessUntilItExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		minter, gateway := newSigner(t, dir), newSigner(t, dir)
		token, unused := mintToken(t, minter), mintToken(t, minter)
		if len(token) > 255 || url.QueryEscape(token) != token {
			t.Errorf("%q does not suit a URL's password", token)
		}
		claims, err := gateway.Verify(token)
		if err != nil || claims.Agent != "coder" || !claims.Expires.Equal(time.Now().Add(time.Hour)) {
			t.Fatalf("Verify = %+v, %v", claims, err)
		}
		if other, err := minter.Verify(unused); err != nil || other.ID == claims.ID {
			t.Errorf("a second token gave %+v, %v", other, err)
		}

		time.Sleep(time.Hour)
		for name, token := range map[string]string{"cached": token, "never seen": unused} {
			if claims, err := gateway.Verify(token); !errors.Is(err, ErrTokenExpired) || !reflect.DeepEqual(claims, Claims{}) {
				t.Errorf("%s: Verify = %+v, %v, want it expired", name, claims, err)
			}
		}
	})
}

func TestOnlyTheExactTokenVerifies(t *testing.T) {
	signer := newSigner(t, t.TempDir())
	token := mintToken(t, signer)
	if _, err := signer.Verify(token); err != nil {
		t.Fatal(err)
	}
	expiry := time.Now().Add(time.Hour).Unix()
	full := jwt.MapClaims{"jti": "x", "sub": "coder", "exp": expiry}
	craft := func(method jwt.SigningMethod, keyID any, claims jwt.MapClaims, key any) string {
		draft := jwt.NewWithClaims(method, claims)
		draft.Header["kid"] = keyID
		signed, err := draft.SignedString(key)
		if key == nil {
			signed, err = draft.SignedString(signer.newest().private())
		}
		if err != nil {
			t.Fatal(err)
		}
		return signed
	}
	if _, err := signer.Verify(craft(jwt.SigningMethodEdDSA, signer.newest().id, full, nil)); err != nil {
		t.Fatalf("a crafted token with nothing wrong: %v", err)
	}

	wrong := map[string]string{
		"empty":            "",
		"oversized":        token + strings.Repeat("A", maxTokenBytes),
		"newline":          token + "\n",
		"padded":           token + "==",
		"spare bits set":   token[:len(token)-1] + string(token[len(token)-1]+1),
		"other gateway":    mintToken(t, newSigner(t, t.TempDir())),
		"unsigned":         craft(jwt.SigningMethodNone, signer.newest().id, full, jwt.UnsafeAllowNoneSignatureType),
		"public key HMAC":  craft(jwt.SigningMethodHS256, signer.newest().id, full, []byte(signer.newest().public)),
		"unknown key id":   craft(jwt.SigningMethodEdDSA, "other", full, nil),
		"key id is a list": craft(jwt.SigningMethodEdDSA, []string{signer.newest().id}, full, nil),
		"no expiry":        craft(jwt.SigningMethodEdDSA, signer.newest().id, jwt.MapClaims{"jti": "x", "sub": "coder"}, nil),
		"no id":            craft(jwt.SigningMethodEdDSA, signer.newest().id, jwt.MapClaims{"sub": "coder", "exp": expiry}, nil),
		"no agent":         craft(jwt.SigningMethodEdDSA, signer.newest().id, jwt.MapClaims{"jti": "x", "exp": expiry}, nil),
	}
	for i := range len(token) {
		changed := []byte(token)
		changed[i] ^= 1
		wrong["changed to "+string(changed)] = string(changed)
	}
	for name, token := range wrong {
		if claims, err := signer.Verify(token); !errors.Is(err, ErrTokenInvalid) || !reflect.DeepEqual(claims, Claims{}) {
			t.Errorf("%s: Verify = %+v, %v, want it invalid", name, claims, err)
		}
	}
	if cached := signer.verified.Len(); cached != 2 {
		t.Errorf("%d tokens are cached, want only the 2 valid ones", cached)
	}
}

func TestMintRefusesATokenThatCouldNotBeUsed(t *testing.T) {
	signer := newSigner(t, t.TempDir())
	for agent, ttl := range map[string]time.Duration{"": time.Hour, "coder": 0, strings.Repeat("a", maxTokenBytes): time.Hour} {
		if token, err := signer.Mint(agent, ttl); err == nil || token != "" {
			t.Errorf("Mint(%.10q, %v) = %.10q, %v", agent, ttl, token, err)
		}
	}
}
