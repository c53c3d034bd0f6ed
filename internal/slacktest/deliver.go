package slacktest

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/gorilla/websocket"
)

// ackWithin is how long Slack waits for an acknowledgement, and a trigger lasts.
const ackWithin = 3 * time.Second

type socket struct {
	writing sync.Mutex
	conn    *websocket.Conn
}

func (s *socket) send(message object) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	return s.conn.WriteJSON(message)
}

func (s *Server) serveSocket(w http.ResponseWriter, r *http.Request) {
	upgrader := websocket.Upgrader{CheckOrigin: func(*http.Request) bool { return true }}
	conn, err := upgrader.Upgrade(w, r, nil)
	if err != nil {
		return
	}
	defer conn.Close()
	opened := &socket{conn: conn}
	s.mu.Lock()
	s.sockets = append(s.sockets, opened)
	err = opened.send(object{"type": "hello", "num_connections": len(s.sockets)})
	s.mu.Unlock()
	go func() {
		for conn.WriteControl(websocket.PingMessage, nil, time.Time{}) == nil {
			time.Sleep(5 * time.Second)
		}
	}()
	for err == nil {
		var ack struct {
			EnvelopeID string `json:"envelope_id"`
			Payload    json.RawMessage
		}
		err = conn.ReadJSON(&ack)
		s.mu.Lock()
		if waiting := s.acks[ack.EnvelopeID]; waiting != nil {
			delete(s.acks, ack.EnvelopeID)
			waiting <- ack.Payload
		}
		s.mu.Unlock()
	}
	defer s.lock()()
	s.sockets = slices.DeleteFunc(s.sockets, func(other *socket) bool { return other == opened })
}

// Sockets counts the app's open connections.
func (s *Server) Sockets() int {
	defer s.lock()()
	return len(s.sockets)
}

// Refresh asks the app to connect anew, as Slack does every few hours.
func (s *Server) Refresh() {
	defer s.lock()()
	for _, socket := range s.sockets {
		_ = socket.send(object{"type": "disconnect", "reason": "refresh_requested"})
	}
	s.sockets = nil
}

// Deliver sends an interaction to the app, and returns its acknowledgement.
// Like Slack, it uses any one of the app's sockets.
func (s *Server) Deliver(interaction Interaction) (ack string, err error) {
	s.mu.Lock()
	sockets, signed, serial, acked := slices.Clone(s.sockets), s.requestURL != "", s.nextID(), make(chan []byte, 1)
	s.acks[strconv.Itoa(serial)] = acked
	s.mu.Unlock()
	switch {
	case signed:
		return s.Post(interaction, s.SigningSecret, time.Now())
	case len(sockets) == 0:
		return "", errors.New("the app is not connected")
	}
	envelope := object{"type": interaction.kind, "envelope_id": strconv.Itoa(serial), "payload": interaction.payload, "accepts_response_payload": true}
	if err := sockets[serial%len(sockets)].send(envelope); err != nil {
		return "", err
	}
	select {
	case payload := <-acked:
		return string(payload), nil
	case <-time.After(ackWithin):
		return "", errors.New("the app did not acknowledge in time")
	}
}

// Post sends an interaction to the request URL, signed with this secret at this time.
func (s *Server) Post(interaction Interaction, secret string, at time.Time) (ack string, err error) {
	body, timestamp := interaction.form(), strconv.FormatInt(at.Unix(), 10)
	s.mu.Lock()
	request, err := http.NewRequestWithContext(s.t.Context(), http.MethodPost, s.requestURL, strings.NewReader(body))
	s.mu.Unlock()
	if err != nil {
		return "", err
	}
	signature := hmac.New(sha256.New, []byte(secret))
	fmt.Fprintf(signature, "v0:%s:%s", timestamp, body)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set("X-Slack-Request-Timestamp", timestamp)
	request.Header.Set("X-Slack-Signature", fmt.Sprintf("v0=%x", signature.Sum(nil)))
	request.Close = true
	response, err := (&http.Client{Timeout: ackWithin}).Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		err = errors.New(response.Status)
	}
	return string(reply), err
}
