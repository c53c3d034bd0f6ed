package slacktest

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"time"
)

// A Person is a user, of this workspace or of one that shares a channel with it.
type Person struct{ ID, Team string }

// An Interaction is what Slack tells the app when a person does something.
type Interaction struct {
	kind    string // of Socket Mode envelope
	payload object
}

// form is the interaction as the body of an HTTP request.
func (i Interaction) form() string {
	if i.kind == "interactive" {
		return url.Values{"payload": {string(encode(i.payload))}}.Encode()
	}
	form := url.Values{}
	for name, value := range i.payload {
		form.Set(name, fmt.Sprint(value))
	}
	return form.Encode()
}

func (s *Server) newTrigger(who Person) string {
	defer s.lock()()
	id := fmt.Sprint("trigger.", s.nextID())
	s.triggers[id] = trigger{who.ID, time.Now().Add(ackWithin)}
	return id
}

// interaction names the app's workspace as the team, even for a guest from another.
func (s *Server) interaction(who Person, payload object) Interaction {
	maps.Copy(payload, object{
		"trigger_id": s.newTrigger(who), "team": object{"id": Team, "domain": "home"},
		"user": object{"id": who.ID, "team_id": who.Team, "username": "someone"},
	})
	return Interaction{"interactive", payload}
}

// choose returns the state of a control once text is typed in it or picked from it.
func choose(control node, text string) object {
	state := object{"type": control.Type, "value": text}
	if at := slices.IndexFunc(control.Options, func(option node) bool { return option.words() == text }); at >= 0 {
		state = object{"type": control.Type, "selected_option": object{"value": control.Options[at].Value}}
	}
	return state
}

// Click presses the button, or picks the menu's option, that has this label.
func (s *Server) Click(who Person, message Surface, label string) Interaction {
	s.t.Helper()
	for _, block := range message.blocks {
		for _, control := range block.Elements {
			action := choose(control, label)
			if control.words() == label {
				action["value"] = control.Value
			} else if action["selected_option"] == nil {
				continue
			}
			maps.Copy(action, object{"block_id": block.BlockID, "action_id": control.ActionID})
			return s.interaction(who, object{
				"type": "block_actions", "actions": []object{action}, "channel": object{"id": message.Channel},
				"container": object{"type": "message", "message_ts": message.ts, "channel_id": message.Channel},
				"message":   object{"type": "message", "ts": message.ts, "bot_id": botID, "blocks": message.raw},
			})
		}
	}
	s.t.Fatalf("nothing is labelled %q in:%s", label, message.Text())
	return Interaction{}
}

// WithAction is the same click, said to be on another control.
func (i Interaction) WithAction(id string) Interaction {
	i.payload["actions"].([]object)[0]["action_id"] = id
	return i
}

// Submit sends the person's open modal, with text typed in or picked from its input.
func (s *Server) Submit(who Person, text string) Interaction {
	s.t.Helper()
	modal, _ := s.Modal(who.ID)
	var view object
	if json.Unmarshal(modal.raw, &view) != nil || !modal.submit {
		s.t.Fatalf("%s has no modal to submit", who.ID)
	}
	values := object{}
	for _, block := range modal.blocks {
		if block.Type == "input" {
			values[block.BlockID] = object{block.Element.ActionID: choose(*block.Element, text)}
		}
	}
	view["state"] = object{"values": values}
	return s.interaction(who, object{"type": "view_submission", "view": view})
}

// Command types /wirelatch and text, in the person's own workspace.
func (s *Server) Command(who Person, text string) Interaction {
	return Interaction{"slash_commands", object{
		"command": "/wirelatch", "text": text, "user_id": who.ID, "team_id": who.Team,
		"trigger_id": s.newTrigger(who), "is_enterprise_install": "false",
	}}
}
