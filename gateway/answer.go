package gateway

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/wirelatch/wirelatch/approvals"
)

// Answer counts someone's word on a hold, and records it whether or not it
// counts. The hold stays pending if it needs more approvals.
func (g *Gate) Answer(ctx context.Context, id string, answer approvals.Answer) (approvals.Hold, error) {
	if err := g.Audit.Err(); err != nil {
		return approvals.Hold{}, fmt.Errorf("the answer cannot be recorded: %w", err)
	}
	ctx = context.WithoutCancel(ctx) // an answer that counts is recorded, even if its giver has gone
	hold, vote, err := g.checkAnswer(ctx, id, answer)
	var unlock func()
	if err == nil {
		unlock, err = g.lockAnswers(ctx, id) // a waiter acts only once the vote is on record, and its grant in force
	}
	if err == nil {
		defer unlock()
		hold, err = g.countVote(ctx, id, vote)
	}
	if err != nil {
		g.RefuseAnswer(ctx, id, cmp.Or(vote.By, "nobody"), err.Error())
		return hold, err
	}
	if hold.Status == approvals.Approved && hold.GrantFor() > 0 {
		if err := g.grantHeld(ctx, hold); err != nil {
			return hold, fmt.Errorf("it is approved, but only once: %w", err)
		}
	}
	return hold, nil
}

func (g *Gate) countVote(ctx context.Context, id string, vote approvals.Vote) (approvals.Hold, error) {
	hold, err := g.Holds.Vote(ctx, id, vote)
	if err != nil {
		return hold, err
	}
	kind := "hold-denied"
	switch vote = hold.Votes[len(hold.Votes)-1]; {
	case vote.Approve:
		kind = "hold-approved"
	case vote.Pass:
		kind = "hold-passed"
	}
	g.Note(ctx, kind, vote.By, strings.TrimSuffix(fmt.Sprintf("%s through %s, as %s: %s", id, vote.Via, vote.Account, vote.Note), ": "))
	return hold, nil
}

// RefuseAnswer records an answer that does not count.
func (g *Gate) RefuseAnswer(ctx context.Context, holdID, who, why string) {
	g.Note(ctx, "answer-refused", who, fmt.Sprintf("%.64s: %s", holdID, why))
}

func (g *Gate) checkAnswer(ctx context.Context, id string, answer approvals.Answer) (approvals.Hold, approvals.Vote, error) {
	vote := approvals.Vote{
		Approve: answer.Approve, Pass: answer.Pass, For: answer.For, Note: g.remark(answer.Note),
		By: g.remark(answer.By), Account: answer.Account, Via: cmp.Or(answer.Via, approvals.ViaTerminal),
	}
	if vote.Account == "" {
		vote.Account = strings.TrimPrefix(vote.Via, "the ") + ":" + vote.By
	}
	hold, err := g.Holds.Get(ctx, id)
	if err == nil {
		err = hold.Answerable()
	}
	if err == nil && answer.Signature != nil {
		err = g.checkSignature(ctx, hold, answer, &vote)
	}
	cfg := g.Config()
	if vote.Person = cfg.PersonOf(vote.Account); err == nil && vote.Person != "" {
		err = cfg.MayAnswer(vote.Person, hold.Agent)
	}
	switch {
	case err != nil:
	case vote.By == "":
		err = errors.New("an answer must say who gave it")
	case vote.Via == approvals.ViaKey && !vote.Signed:
		err = errors.New("the answer is not signed")
	case vote.Pass && (vote.Approve || vote.Signed):
		err = errors.New("an answer that passes a hold on neither approves nor is signed")
	case vote.For == 0:
	case !vote.Approve || vote.For < time.Second || vote.For > MaxApproval:
		err = fmt.Errorf("only an approval can last a while, and that from 1s to %.0fh", MaxApproval.Hours())
	case !hold.Grantable():
		err = errors.New("this can be approved only once: its rule needs a signature or several people, or its targets cannot be granted")
	}
	return hold, vote, err
}

// checkSignature makes the vote the signer's, once the signature is on record.
// It is good for one hold, on which one person counts once, so a replay gains nothing.
func (g *Gate) checkSignature(ctx context.Context, hold approvals.Hold, answer approvals.Answer, vote *approvals.Vote) (err error) {
	statement := approvals.Statement(hold, answer)
	var account string
	if answer.Verify != nil {
		if account, err = answer.Signature.Check(statement, answer.Verify); err == nil && answer.Account != "" && account != answer.Account {
			err = fmt.Errorf("the signature is by %s, and the answer by %s", account, answer.Account)
		}
	} else if account, err = answer.Signature.Check(statement, g.VerifyKey); err == nil {
		vote.By, vote.Via = g.Config().PersonOf(account), approvals.ViaKey
	}
	if err != nil {
		return err
	}
	vote.Account, vote.Signed = account, true
	const bytesPerRecord = 720 // which encode to less than the log keeps of an event
	err = g.Audit.Event(ctx, "answer-signed", account, string(statement))
	for part := range slices.Chunk(answer.Signature.Value, bytesPerRecord) {
		err = errors.Join(err, g.Audit.Event(ctx, "answer-signature", account, hold.ID+" "+base64.StdEncoding.EncodeToString(part)))
	}
	return err
}

// VerifyKey is the [approvals.Verifier] of the keys that person blocks declare.
func (g *Gate) VerifyKey(statement, value []byte) (account string, err error) {
	if account, err = approvals.VerifySSH(statement, value); err == nil && g.Config().PersonOf(account) == "" {
		return "", fmt.Errorf("%s is nobody's; list the public key in the keys of a person block", account)
	}
	return account, err
}
