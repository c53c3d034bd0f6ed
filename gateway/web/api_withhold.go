package web

import "github.com/wirelatch/wirelatch/policy"

// Withhold refuses an action that would put the agent's token on record. It is
// for one that does not go through [APICall.Admit].
func (c *APICall) Withhold(a *policy.Action) { c.session.withhold(a) }

// Hide takes the agent's token out of a text.
func (c *APICall) Hide(text string) string { return c.session.hide(text) }
