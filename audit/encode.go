package audit

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"math"

	"github.com/wirelatch/wirelatch/policy"
)

// This file writes the fields of each kind of [Record], by hand because it runs
// for every action. The chain adds the id, the time and the hash.

const (
	maxNameBytes    = 256
	maxMessageBytes = 1 << 10 // reasons, notes, errors, and a refused effect's target
	maxRefusedBytes = 4 << 10 // each of a refused action's text, parameters and effects
	unlimited       = math.MaxInt
)

func (b *buffer) decision(e *Entry) {
	// What runs is recorded whole. That includes a held action, once approved.
	limit, targetLimit := maxRefusedBytes, maxMessageBytes
	if e.Decision.Verdict == policy.Allow {
		limit, targetLimit = unlimited, unlimited
	}
	known := e.Repeated
	if known != nil && known.who == nil {
		(*buffer)(&known.who).who(e)
		(*buffer)(&known.why).why(e, limit, targetLimit)
	}
	if known != nil {
		*b = append(*b, known.who...)
	} else {
		b.who(e)
	}
	b.statement(e.Action.Text, limit)
	b.params(e.Action.Params, limit)
	if known != nil {
		*b = append(*b, known.why...)
	} else {
		b.why(e, limit, targetLimit)
	}
	b.text(`,"note":`, e.Note, maxMessageBytes)
	b.text(`,"trace":`, e.Trace, maxNameBytes)
}

func (b *buffer) who(e *Entry) {
	b.raw(`,"kind":"decision","verdict":"`)
	b.raw(e.Decision.Verdict.String())
	b.raw(`"`)
	b.text(`,"agent":`, e.Action.Agent, maxNameBytes)
	b.text(`,"endpoint":`, e.Action.Endpoint, maxNameBytes)
	b.text(`,"protocol":`, e.Protocol, maxNameBytes)
	b.text(`,"client":`, e.Client, maxNameBytes)
	b.text(`,"token":`, e.TokenID, maxNameBytes)
}

func (b *buffer) why(e *Entry, limit, targetLimit int) {
	decision := &e.Decision
	b.effects(e.Action.Effects, decision.Effect, limit, targetLimit)
	if rule := decision.Rule; rule != nil {
		b.text(`,"rule":`, rule.Name, maxNameBytes)
		if rule.Verdict != decision.Verdict {
			b.text(`,"rule_type":`, rule.Verdict.String(), maxNameBytes)
		}
	}
	b.text(`,"reason":`, decision.Reason, maxMessageBytes)
	b.text(`,"hold":`, e.HoldID, maxNameBytes)
	b.text(`,"answered_by":`, e.AnsweredBy, maxNameBytes)
}

func (b *buffer) statement(text string, limit int) {
	b.text(`,"text":`, prefix(text, limit), unlimited)
	if len(text) > limit {
		sum := sha256.Sum256([]byte(text))
		b.cut(`,"text_cut":`, 0, len(text), sum[:])
	}
}

func (b *buffer) params(params []string, limit int) {
	if len(params) == 0 {
		return
	}
	const punctuation = len(`"",`) // so that empty parameters are not free
	separator, whole := `,"params":[`, 0
	for ; whole < len(params) && limit > 0; whole++ {
		param := params[whole]
		b.raw(separator)
		b.quote(prefix(param, limit))
		if len(param) > limit {
			break
		}
		separator, limit = ",", limit-len(param)-punctuation
	}
	b.raw("]")
	if whole == len(params) {
		return
	}
	size, hash := 0, sha256.New()
	for _, param := range params {
		size += len(param)
		_, _ = fmt.Fprintf(hash, "%d:", len(param))
		_, _ = io.WriteString(hash, param)
	}
	b.cut(`,"params_cut":`, len(params), size, hash.Sum(nil))
}

func (b *buffer) cut(key string, count, size int, sum []byte) {
	b.raw(key)
	b.text(`{"sha256":`, hex.EncodeToString(sum), unlimited)
	b.number(`,"bytes":`, int64(size))
	b.number(`,"count":`, int64(count))
	b.raw("}")
}

// effects adds the list, and then the effect that decided.
func (b *buffer) effects(effects []policy.Effect, deciding *policy.Effect, limit, targetLimit int) {
	var encoded []byte // the deciding effect, if the list has it: formatting a target allocates
	begin, separator, written := len(*b), `,"effects":[`, 0
	for ; written < len(effects) && len(*b)-begin < limit; written++ {
		b.raw(separator)
		separator = ","
		start := len(*b)
		b.effect(&effects[written], targetLimit)
		if deciding == &effects[written] {
			encoded = (*b)[start:]
		}
	}
	if written > 0 {
		b.raw("]")
	}
	b.number(`,"effects_omitted":`, int64(len(effects)-written))

	if deciding == nil {
		return
	}
	b.raw(`,"effect":`)
	if encoded != nil {
		*b = append(*b, encoded...)
	} else {
		b.effect(deciding, targetLimit)
	}
}

func (b *buffer) effect(effect *policy.Effect, targetLimit int) {
	b.raw(`{"verb":`)
	b.quote(prefix(string(effect.Verb), maxNameBytes))
	b.text(`,"target":`, effect.Target.String(), targetLimit)
	if effect.Implied {
		b.raw(`,"implied":true`)
	}
	b.raw("}")
}

func (b *buffer) outcome(id ID, o Outcome) {
	b.raw(`,"kind":"outcome"`)
	b.text(`,"of":`, string(id), maxNameBytes)
	b.number(`,"micros":`, o.Duration.Microseconds())
	b.number(`,"rows":`, o.Rows)
	b.number(`,"changed":`, o.Changed)
	b.number(`,"rolled_back":`, o.RolledBack)
	b.text(`,"status":`, o.Status, maxNameBytes)
	b.text(`,"error":`, o.Error, maxMessageBytes)
}

func (b *buffer) event(kind, subject, detail string) {
	b.raw(`,"kind":"event"`)
	b.text(`,"event":`, kind, maxNameBytes)
	b.text(`,"subject":`, subject, maxNameBytes)
	b.text(`,"detail":`, detail, maxMessageBytes)
}

// header begins a file. It repeats the hash before it, so that the file can be
// checked without the earlier ones.
func (b *buffer) header(previous digest, follows *Link) {
	b.raw(`,"kind":"header"`)
	b.number(`,"version":`, formatVersion)
	b.text(`,"previous":`, previous.String(), unlimited)
	if follows != nil {
		b.text(`,"follows":{"file":`, follows.File, unlimited)
		b.text(`,"id":`, string(follows.ID), maxNameBytes)
		b.text(`,"hash":`, follows.Hash, maxNameBytes)
		b.raw("}")
	}
}
