package policy

import "slices"

// A tally is what the rules of both versions have made of an effect: three bits
// for the old, and three for the new.
type tally uint8

const (
	tallyDenied tally = 1 << iota
	tallyCovered
	tallyHeld

	tallyBits = 3
)

func (t tally) verdict(side int, implied bool) Verdict {
	switch t >>= side * tallyBits; {
	case t&tallyDenied != 0 || t&tallyCovered == 0 && !implied:
		return Deny
	case t&tallyHeld != 0:
		return Hold
	}
	return Allow
}

// either returns what the tallies can become once one of the choices is added.
func either(tallies []tally, choices ...tally) (result []tally) {
	for _, t := range tallies {
		for _, choice := range choices {
			if !slices.Contains(result, t|choice) {
				result = append(result, t|choice)
			}
		}
	}
	return result
}

// A match is an entry that touches a target.
type match struct {
	*entry
	terms
	side   int
	covers bool
}

// terms are what a rule says, as text that can be compared across versions.
type terms struct{ whenText, requireText, whole string }

// A grantReach is how much of an effect the agent's grants include.
type grantReach int

const (
	noGrant grantReach = iota
	grantTouches
	grantCovers
)

// A conditional is the matches that share one when.
type conditional struct {
	applied  tally            // where it is true
	failed   tally            // where it cannot be evaluated
	required map[string]tally // where it is true and a require is not
}

// possibleTallies mirrors [Set.decideEffect] for all facts at once. Conditions
// with the same text have the same result, and any others may have any.
func possibleTallies(start tally, matches []match, reach grantReach) []tally {
	byWhen := map[string]*conditional{}
	for _, m := range matches {
		if m.rule.Granted && reach == noGrant {
			continue
		}
		if byWhen[m.whenText] == nil {
			byWhen[m.whenText] = &conditional{required: map[string]tally{}}
		}
		c, shift := byWhen[m.whenText], m.side*tallyBits
		c.applied |= [...]tally{Deny: tallyDenied, Hold: tallyHeld, Allow: 0}[m.rule.Verdict] << shift
		if m.covers && (!m.rule.Granted || reach == grantCovers) {
			c.applied |= tallyCovered << shift
		}
		if c.failed |= tallyDenied << shift; m.requireText != "" {
			c.required[m.requireText] |= tallyDenied << shift
		}
	}
	tallies := []tally{start}
	for when, c := range byWhen {
		choices := []tally{c.applied}
		for _, unmet := range c.required {
			choices = either(choices, 0, unmet)
		}
		if when != "" {
			choices = append(choices, 0, c.failed)
		}
		tallies = either(tallies, choices...)
	}
	return tallies
}

// dropsTerms reports whether a hold of one side asks for something that no hold
// of the other side is sure to.
func dropsTerms(matches []match, side int) bool {
	return slices.ContainsFunc(matches, func(was match) bool {
		return was.side == side && was.rule.Verdict == Hold && !slices.ContainsFunc(matches, func(now match) bool {
			return now.side != side && now.rule.Verdict == Hold && now.matchesWhenever(was) &&
				now.rule.asksAsMuchAs(was.rule) && now.limits.AboveRows <= was.limits.AboveRows
		})
	})
}

// matchesWhenever reports whether m is sure to apply where other does.
func (m match) matchesWhenever(other match) bool {
	return (m.whenText == "" || m.whenText == other.whenText) && (!m.rule.Granted || other.rule.Granted)
}

// asksAsMuchAs counts other approvers as less, since other people could then answer.
func (r *Rule) asksAsMuchAs(other *Rule) bool {
	samePeople := other.People == nil ||
		r.People != nil && !slices.ContainsFunc(r.People, func(name string) bool { return !slices.Contains(other.People, name) })
	return samePeople && slices.Equal(r.Chain, other.Chain) && r.PeopleNeeded() >= other.PeopleNeeded() &&
		(r.Signed || !other.Signed) && (!r.ApprovesAlone || other.ApprovesAlone) && r.Timeout <= other.Timeout
}

// dropsLimit reports whether a rule of one side has a limit that no rule of
// the other side is sure to keep.
func dropsLimit(matches []match, side int) bool {
	drops := func(was match, limit func(RowLimits) int64) bool {
		rows := limit(was.limits)
		return rows != 0 && !slices.ContainsFunc(matches, func(now match) bool {
			return now.side != side && now.matchesWhenever(was) && limit(now.limits) != 0 && limit(now.limits) <= rows
		})
	}
	return dropsBudget(matches, side) || slices.ContainsFunc(matches, func(was match) bool {
		return was.side == side &&
			(drops(was, func(l RowLimits) int64 { return l.MaxRows }) || drops(was, func(l RowLimits) int64 { return l.MaxResultRows }))
	})
}

// dropsBudget reports whether a rule of one side has a budget that the rule of
// the same name on the other is not sure to keep. Under another name it starts afresh.
func dropsBudget(matches []match, side int) bool {
	return slices.ContainsFunc(matches, func(was match) bool {
		old := was.rule.Budget.on(was.verb)
		return was.side == side && old != (Budget{}) && !slices.ContainsFunc(matches, func(now match) bool {
			kept := now.rule.Budget.on(now.verb)
			return now.side != side && now.rule.String() == was.rule.String() && now.matchesWhenever(was) && (now.covers || !was.covers) &&
				Least(kept.Actions, old.Actions) == kept.Actions && Least(kept.Rows, old.Rows) == kept.Rows && kept.Window >= old.Window &&
				(kept.Over == Deny || old.Over == Hold && now.rule.asksAsMuchAs(was.rule))
		})
	})
}
