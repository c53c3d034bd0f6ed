package slacktest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/time/rate"
)

// object is JSON as Slack writes it, which owes nothing to the client library's types.
type object = map[string]any

type method struct {
	scope     string
	perMinute rate.Limit
	burst     int // Slack allows short bursts and does not say how short
	serve     func(*Server, *http.Request) (reply object, problem string)
}

var methods = map[string]method{
	"apps.connections.open": {"", 50, 10, (*Server).openConnection},
	"auth.test":             {"", 100, 20, (*Server).identify},
	"chat.postMessage":      {"chat:write", 60, 3, (*Server).post},
	"chat.postEphemeral":    {"chat:write", 100, 20, (*Server).whisper},
	"chat.update":           {"chat:write", 50, 10, (*Server).update},
	"conversations.history": {"channels:history", 50, 10, (*Server).history},
	"usergroups.users.list": {"usergroups:read", 20, 5, (*Server).members},
	"views.open":            {"", 100, 20, (*Server).openView},
}

func (s *Server) serveAPI(w http.ResponseWriter, r *http.Request) {
	defer s.lock()()
	name := r.PathValue("method")
	s.calls[name]++
	var fault Fault
	if faults := s.faults[name]; len(faults) > 0 && !s.down {
		fault, s.faults[name] = faults[0], faults[1:]
	}
	if time.Now().Before(s.quietUntil[name]) {
		s.t.Errorf("Slack: %s was called before Retry-After had passed", name)
	}
	if !s.down && !s.withinRate(name, r) {
		s.t.Errorf("Slack: %s was called too often", name)
		fault.RetryAfter = 1
	}
	switch {
	case s.down:
		http.Error(w, "<html>unavailable</html>", http.StatusServiceUnavailable)
		return
	case fault.RetryAfter > 0:
		s.quietUntil[name] = time.Now().Add(time.Duration(fault.RetryAfter) * time.Second)
		w.Header().Set("Retry-After", strconv.Itoa(fault.RetryAfter))
		http.Error(w, `{"ok":false,"error":"ratelimited"}`, http.StatusTooManyRequests)
		return
	}
	reply, problem := object{}, cmp.Or(fault.Error, s.authorize(name, r))
	if problem == "" {
		reply, problem = methods[name].serve(s, r)
	}
	if fault.LoseReply {
		http.Error(w, "<html>bad gateway</html>", http.StatusBadGateway)
		return
	}
	if problem != "" {
		reply = object{"error": problem}
	}
	reply["ok"] = problem == ""
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(encode(reply))
}

func encode(value any) []byte {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return encoded
}

func (s *Server) withinRate(name string, r *http.Request) bool {
	key := name
	if name == "chat.postMessage" {
		key += r.FormValue("channel")
	}
	if s.limiters[key] == nil {
		s.limiters[key] = rate.NewLimiter(methods[name].perMinute/60, methods[name].burst)
	}
	return s.limiters[key].Allow()
}

func (s *Server) authorize(name string, r *http.Request) (problem string) {
	token := cmp.Or(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), r.PostFormValue("token"))
	method, known := methods[name]
	switch {
	case !known:
		return "unknown_method"
	case token != s.BotToken && token != s.AppToken:
		return "invalid_auth"
	case (token == s.AppToken) != (name == "apps.connections.open"):
		return "not_allowed_token_type"
	case method.scope != "" && !slices.Contains(s.scopes, method.scope):
		return "missing_scope"
	}
	return ""
}

// reject fails the test, since trying again cannot mend such a call.
func (s *Server) reject(problem string, err error) (object, string) {
	s.t.Errorf("Slack: %s: %v", problem, err)
	return nil, problem
}

func (s *Server) nextID() int {
	s.serial++
	return s.serial
}

func (s *Server) identify(*http.Request) (object, string) {
	return object{"team": "Home", "team_id": Team, "user_id": "U0LATCH", "bot_id": botID}, ""
}

func (s *Server) openConnection(*http.Request) (object, string) {
	return object{"url": "ws://" + s.url + "/socket"}, ""
}

func (s *Server) post(r *http.Request) (object, string) {
	message, err := readMessage(r)
	if err != nil {
		return s.reject("invalid_blocks", err)
	}
	message.ts = fmt.Sprintf("%d.%06d", time.Now().Unix(), s.nextID())
	message.Unfurls = r.FormValue("unfurl_links") != "false" || r.FormValue("unfurl_media") != "false"
	s.messages = append(s.messages, &message)
	return object{"channel": message.Channel, "ts": message.ts}, ""
}

func (s *Server) update(r *http.Request) (object, string) {
	message, err := readMessage(r)
	if err != nil {
		return s.reject("invalid_blocks", err)
	}
	for _, old := range s.messages {
		if old.Channel == message.Channel && old.ts == r.FormValue("ts") {
			message.ts, message.Unfurls = old.ts, old.Unfurls
			*old = message
			return object{"channel": message.Channel, "ts": message.ts}, ""
		}
	}
	return nil, "message_not_found"
}

func (s *Server) whisper(r *http.Request) (object, string) {
	message, err := readMessage(r)
	if err != nil {
		return s.reject("invalid_blocks", err)
	}
	user := r.FormValue("user")
	s.whispers[user] = append(s.whispers[user], message.Text())
	return object{"message_ts": fmt.Sprintf("%d.%06d", time.Now().Unix(), s.nextID())}, ""
}

func (s *Server) history(r *http.Request) (object, string) {
	oldest, _ := strconv.ParseFloat(r.FormValue("oldest"), 64)
	messages := []object{}
	for _, message := range slices.Backward(s.messages) {
		if at, _ := strconv.ParseFloat(message.ts, 64); message.Channel == r.FormValue("channel") && at > oldest {
			messages = append(messages, object{"type": "message", "ts": message.ts, "bot_id": botID, "text": message.Fallback, "blocks": message.raw})
		}
	}
	return object{"messages": messages, "has_more": false}, ""
}

func (s *Server) members(r *http.Request) (object, string) {
	users, known := s.groups[r.FormValue("usergroup")]
	if !known {
		return nil, "no_such_subteam"
	}
	return object{"users": users}, ""
}

func (s *Server) openView(r *http.Request) (object, string) {
	var request struct {
		TriggerID string `json:"trigger_id"`
		View      json.RawMessage
	}
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		return s.reject("invalid_json", err)
	}
	modal, err := readModal(request.View)
	if err != nil {
		return s.reject("invalid_arguments", err)
	}
	trigger, unused := s.triggers[request.TriggerID]
	delete(s.triggers, request.TriggerID)
	switch {
	case !unused:
		return nil, "exchanged_trigger_id"
	case time.Now().After(trigger.expires):
		return nil, "expired_trigger_id"
	}
	s.modals[trigger.user] = modal
	return object{"view": object{"id": fmt.Sprint("V", s.nextID())}}, ""
}
