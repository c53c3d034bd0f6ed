// Package webhook asks the operator's own service about a hold.
//
// Requests are signed as the Standard Webhooks specification says. A reply counts
// only if it is signed for that one request, whose id is random and never used
// again, so it can be neither forged nor replayed.
package webhook

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	strictjson "github.com/go-json-experiment/json"

	"github.com/wirelatch/wirelatch/approvals"
)

// Secret is the attribute that holds the shared secret.
const Secret = "secret"

const (
	maxReply = 64 << 10

	// askAgainAfter is the pause after the service has said "wait".
	askAgainAfter = 2 * time.Second

	answered = "answered" // the memo of a hold that the service has had its say on
)

// An Approver is one service. It counts as one person, whoever is behind it.
type Approver struct {
	URL     string
	Timeout time.Duration // of one request
	Client  func() (*http.Client, error)
}

type request struct {
	Type     string `json:"type"`
	Approver string `json:"approver"`
	Hold     hold   `json:"hold"`
}

type hold struct {
	ID string `json:"id"`
	approvals.Card
	Body    []byte    `json:"body_base64,omitempty"`
	Expires time.Time `json:"expires"`
}

type reply struct {
	Decision string `json:"decision"`
	Minutes  uint16 `json:"minutes"`
	By       string `json:"by"`
	Note     string `json:"note"`
}

// Run reports at once a secret that is of no use.
func (a Approver) Run(ctx context.Context, desk approvals.Desk) error {
	_, err := readKey(ctx, desk)
	return err
}

// Show asks until the service decides or the hold has moved on. An error leaves
// the hold open, to be asked about again or answered elsewhere.
func (a Approver) Show(ctx context.Context, desk approvals.Desk, held approvals.Hold, memo string) (string, error) {
	for memo != answered && held.Turn(desk.Name()) {
		said, err := a.ask(ctx, desk, held)
		if err != nil {
			return memo, err
		}
		if said.Decision != "wait" {
			return submit(ctx, desk, held.ID, said)
		}
		select {
		case <-time.After(askAgainAfter):
		case <-ctx.Done():
			return memo, ctx.Err()
		}
		if held, err = desk.Hold(ctx, held.ID); err != nil {
			return memo, err
		}
	}
	return memo, nil
}

func submit(ctx context.Context, desk approvals.Desk, id string, said reply) (memo string, err error) {
	answer := approvals.Answer{By: desk.Name(), Account: "webhook:" + desk.Name(), Note: said.Note}
	if said.By != "" {
		answer.By = said.By + " through " + desk.Name()
	}
	if answer.Approve = said.Decision == "approve"; answer.Approve {
		answer.For = time.Duration(said.Minutes) * time.Minute
	}
	_, err = desk.Answer(ctx, id, answer)
	if err != nil && !errors.Is(err, approvals.ErrOver) && !errors.Is(err, approvals.ErrRepeated) {
		return "", err
	}
	return answered, nil
}

func (a Approver) ask(ctx context.Context, desk approvals.Desk, held approvals.Hold) (said reply, err error) {
	key, err := readKey(ctx, desk)
	if err != nil {
		return said, err
	}
	body, err := desk.Body(ctx, held.ID)
	if err != nil || !held.HasBody(body) {
		return said, cmp.Or(err, approvals.ErrOver)
	}
	held.Needs = nil // the gateway's own bookkeeping, which services should not come to rely on
	payload, err := json.Marshal(request{"hold.pending", desk.Name(), hold{held.ID, held.Card, body, held.Expires.UTC()}})
	if err != nil {
		return said, err
	}
	id, timestamp := "msg_"+rand.Text(), strconv.FormatInt(time.Now().Unix(), 10)
	signatures, content, err := a.post(ctx, payload, http.Header{
		"Content-Type": {"application/json"}, "Webhook-Id": {id}, "Webhook-Timestamp": {timestamp},
		signatureHeader: {key.sign(id, timestamp, payload)},
	})
	if err != nil {
		return said, err
	}
	switch {
	case !key.verify(signatures, replyPrefix+id, timestamp, content):
		err = errors.New("the webhook's reply is not signed for this request; see docs/approvers.md")
	case strictjson.Unmarshal(content, &said, strictjson.RejectUnknownMembers(true)) != nil,
		said.Decision != "approve" && said.Decision != "deny" && said.Decision != "wait":
		err = errors.New(`the webhook's reply must be JSON with a decision of "approve", "deny" or "wait", and at most minutes, by and note`)
	}
	if err != nil {
		desk.Refuse(ctx, held.ID, "webhook:"+desk.Name(), err.Error())
	}
	return said, err
}

func (a Approver) post(ctx context.Context, payload []byte, header http.Header) (signatures string, content []byte, err error) {
	client, err := a.Client()
	if err != nil {
		return "", nil, err
	}
	client.Timeout = a.Timeout
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, a.URL, bytes.NewReader(payload))
	if err != nil {
		return "", nil, err
	}
	request.Header = header
	response, err := client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return "", nil, fmt.Errorf("calling the webhook: %w", failure.Err) // its path may be a secret
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", nil, fmt.Errorf("the webhook answered %d, where 200 was expected", response.StatusCode)
	}
	content, err = io.ReadAll(http.MaxBytesReader(nil, response.Body, maxReply))
	return response.Header.Get(signatureHeader), content, err
}
