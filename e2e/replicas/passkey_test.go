package replicas_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/go-webauthn/webauthn/protocol/webauthncbor"
)

// A passkey is a person's side of one.
type passkey struct {
	ID  []byte
	Key ed25519.PrivateKey
}

func (m *machine) origin() string {
	return "http://" + strings.Replace(m.Console, "127.0.0.1", "localhost", 1)
}

func (m *machine) post(path string, form url.Values) string {
	m.Helper()
	response, err := http.PostForm(m.origin()+"/do"+path, form)
	m.Must(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	m.Must(err)
	return string(body)
}

// ceremony begins one at path, and ends it with the parts that respond gives.
func (m *machine) ceremony(path, kind string, key passkey, form url.Values, respond func(clientData []byte) map[string][]byte) string {
	m.Helper()
	begun := m.post(path+"/begin", form)
	m.Has(begun, "challenge")
	field := func(name string) string {
		return regexp.MustCompile(`(?i)"` + name + `":"([^"]+)"`).FindStringSubmatch(begun)[1]
	}
	clientData := fmt.Appendf(nil, `{"type":"webauthn.%s","challenge":%q,"origin":%q}`, kind, field("challenge"), m.origin())
	encode := base64.RawURLEncoding.EncodeToString
	response := map[string]string{"clientDataJSON": encode(clientData)}
	for name, part := range respond(clientData) {
		response[name] = encode(part)
	}
	credential, err := json.Marshal(map[string]any{"id": encode(key.ID), "rawId": encode(key.ID), "type": "public-key", "response": response})
	m.Must(err)
	form.Set("flow", field("flow"))
	form.Set("credential", string(credential))
	return m.post(path, form)
}

func authenticatorData(flags byte) []byte {
	const presentAndVerified = 0x05
	party := sha256.Sum256([]byte("localhost"))
	return append(party[:], presentAndVerified|flags, 0, 0, 0, 0)
}

func (m *machine) enrol(person string) passkey {
	const attested, idBytes = 0x40, 16
	public, private, err := ed25519.GenerateKey(nil)
	m.Must(err)
	key := passkey{[]byte(rand.Text()[:idBytes]), private}
	ticket := regexp.MustCompile(`/enroll#(\S+)`).FindStringSubmatch(m.Operate("console", "enroll", person))[1]
	m.Has(m.ceremony("/enroll", "create", key, url.Values{"ticket": {ticket}}, func([]byte) map[string][]byte {
		coseKey, err := webauthncbor.Marshal(map[int]any{1: 1, 3: -8, -1: 6, -2: []byte(public)})
		m.Must(err)
		data := slices.Concat(authenticatorData(attested), make([]byte, 17), []byte{idBytes}, key.ID, coseKey)
		attestation, err := webauthncbor.Marshal(map[string]any{"fmt": "none", "attStmt": struct{}{}, "authData": data})
		m.Must(err)
		return map[string][]byte{"attestationObject": attestation}
	}), `"session"`)
	return key
}

func (m *machine) logIn(key passkey) string {
	return m.ceremony("/login/passkey", "get", key, url.Values{}, func(clientData []byte) map[string][]byte {
		data, hash := authenticatorData(0), sha256.Sum256(clientData)
		return map[string][]byte{"authenticatorData": data, "signature": ed25519.Sign(key.Key, slices.Concat(data, hash[:]))}
	})
}
