package approvals

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/wirelatch/wirelatch/internal/plaintext"
)

// A Card is all that a person needs to judge an action. It holds no secret,
// but much of it is the agent's own text, to be shown only as text.
type Card struct {
	Agent    string   `json:"agent"`
	Endpoint string   `json:"endpoint"`
	Kind     string   `json:"kind,omitempty"` // of the endpoint
	Rules    []string `json:"rules"`
	Reason   string   `json:"reason,omitempty"`
	Effects  []string `json:"effects"`
	Text     string   `json:"text"`
	Params   []string `json:"params,omitempty"`

	// Details are further lines that bear on the action, such as headers.
	Details []string `json:"details,omitempty"`

	Preview *Preview `json:"preview,omitempty"`

	// These describe the body, which [Queue.Body] returns.
	BodySize   int    `json:"body_size,omitempty"`
	BodySHA256 string `json:"body_sha256,omitempty"`

	InTransaction bool `json:"in_transaction,omitempty"`

	// Needs say who must agree, rule by rule.
	Needs []Need `json:"needs,omitempty"`
}

// Digest names all that the card shows, its body included. A signer works it
// out from the card in front of them.
func (c Card) Digest() string {
	encoded, _ := json.Marshal(c) // only strings, numbers and lists
	return sha256Hex(encoded)
}

// HasBody reports whether body is the one that the card describes.
func (c Card) HasBody(body []byte) bool {
	return len(body) == c.BodySize && (len(body) == 0 || sha256Hex(body) == c.BodySHA256)
}

func sha256Hex(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

// IsSQL reports whether the text is a statement, which calls its parameters $1, $2 and so on.
func (c Card) IsSQL() bool { return c.Kind == "postgres" }

// Signed reports whether an approval must be signed.
func (c Card) Signed() bool {
	return slices.ContainsFunc(c.Needs, func(n Need) bool { return n.Signed })
}

// Grantable reports whether it can be approved for a while, and not only once.
func (c Card) Grantable() bool {
	return len(c.Needs) > 0 && !slices.ContainsFunc(c.Needs, func(n Need) bool { return len(n.Exact) == 0 })
}

// Approvers names every approver that may come to be asked.
func (c Card) Approvers() (names []string) {
	for _, need := range c.Needs {
		for _, step := range need.Chain {
			if !slices.Contains(names, step.Approver) {
				names = append(names, step.Approver)
			}
		}
	}
	return names
}

// phrases put verbs in plain words, by the kind of endpoint.
var phrases = map[string]map[string]string{
	"postgres": {
		"select": "Read", "insert": "Add rows to", "update": "Change", "delete": "Delete rows from", "truncate": "Delete every row of",
		"alter": "Change the definition of", "drop": "Remove for good", "grant": "Change who may use", "call": "Run the function",
		"set": "Change the setting", "listen": "Listen on the channel", "notify": "Notify the channel", "admin": "Run the administrative command",
	},
	"http": {
		"get": "Read", "head": "Read the headers of", "options": "Ask for the options of", "post": "Send data to", "put": "Create or replace",
		"patch": "Change", "connect": "Open a two-way connection to", "query": "Read the GraphQL field", "mutation": "Run the GraphQL mutation",
		"list": "List the tools", "call": "Call the tool", "push": "Push to", "force-push": "Overwrite the history of", "delete-ref": "Delete the branch or tag",
	},
	"files": {
		"stat": "Look up the size and time of", "write": "Write the file", "git-read": "Read the repository",
		"git-write": "Change the repository", "git-remote": "Use the remotes of the repository",
	},
	"kubernetes": {
		"get": "Read", "update": "Replace", "patch": "Change", "exec": "Run a command in", "attach": "Attach to",
		"portforward": "Forward a port to", "proxy": "Send requests through",
	},
}

// Meaning gives the effects in plain words, each one line that is safe to show.
func (c Card) Meaning() []string {
	lines := make([]string, len(c.Effects))
	for i, effect := range c.Effects {
		verb, target, _ := strings.Cut(effect, " ")
		phrase, known := phrases[c.Kind][verb]
		if !known {
			_, size := utf8.DecodeRuneInString(verb)
			phrase = strings.ToUpper(verb[:size]) + verb[size:]
		}
		lines[i] = plaintext.Line(strings.TrimSpace(phrase + " " + plaintext.Effect(c.Kind, target)))
	}
	return lines
}

// Shorten makes text safe to show, as [plaintext.Block] does, in at most limit
// characters. If it has to cut, the result ends by saying how much is missing,
// and is at least that long.
func Shorten(text string, limit int) (short string, cut bool) {
	const notice = "… [%d more characters]"
	text = plaintext.Block(text)
	total := utf8.RuneCountInString(text)
	if total <= limit {
		return text, false
	}
	kept := max(0, limit-utf8.RuneCountInString(fmt.Sprintf(notice, total)))
	return fmt.Sprintf("%.*s"+notice, kept, text, total-kept), true
}
