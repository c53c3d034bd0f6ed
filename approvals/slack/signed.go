package slack

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/slack-go/slack"
	"golang.org/x/net/netutil"
	"golang.org/x/time/rate"
)

const (
	// maxRequest has room for the largest dialog, which Slack sends back form-encoded.
	maxRequest = 1 << 20

	maxConnections = 128
)

// A receiver takes requests from the internet, and believes those that Slack signed.
type receiver struct {
	session
	inbox *inbox

	// Anyone can send a forgery, so they must not be able to fill the audit log.
	recording  *rate.Limiter
	unrecorded atomic.Int64
}

func (s session) serveSigned(ctx context.Context, in *inbox) error {
	listener, err := net.Listen("tcp", s.Listen)
	if err != nil {
		return fmt.Errorf("%w; give listen another address", err)
	}
	server := &http.Server{
		Handler:     &receiver{session: s, inbox: in, recording: rate.NewLimiter(rate.Every(10*time.Second), 20)},
		ReadTimeout: 5 * time.Second, WriteTimeout: callTimeout, MaxHeaderBytes: 16 << 10,
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(netutil.LimitListener(listener, maxConnections)) }()
	defer server.Close()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	finishing, cancel := context.WithTimeout(context.WithoutCancel(ctx), answerWithin)
	defer cancel()
	_ = server.Shutdown(finishing) // Close ends what is left
	if err := <-failed; !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (rc *receiver) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost {
		http.Error(w, "this address takes signed requests from Slack", http.StatusMethodNotAllowed)
		return
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequest))
	if err != nil {
		http.Error(w, "the request is too large or incomplete", http.StatusRequestEntityTooLarge)
		return
	}
	ctx := context.WithoutCancel(r.Context())
	var signedFor []session
	for _, s := range rc.inbox.members() {
		if problem := s.verify(ctx, r.Header, body); problem == nil {
			signedFor = append(signedFor, s)
		} else {
			err = problem
		}
	}
	if len(signedFor) == 0 {
		rc.recordForgery(ctx, r.RemoteAddr, err)
		http.Error(w, "the signature is wrong or too old", http.StatusUnauthorized)
		return
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	if command, err := slack.SlashCommandParse(r); err == nil && command.Command != "" {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(rc.inbox.command(ctx, signedFor, body, command)) // Slack may have gone
	} else if callback, err := slack.InteractionCallbackParse(r); err == nil {
		rc.inbox.interact(ctx, signedFor, body, &callback)
	} else if !r.PostForm.Has("ssl_check") {
		http.Error(w, "this is neither an interaction nor a command", http.StatusBadRequest)
	}
}

func (s session) verify(ctx context.Context, header http.Header, body []byte) error {
	secret, err := s.desk.Secret(ctx, SigningSecret)
	if err != nil {
		return err
	}
	verifier, err := slack.NewSecretsVerifier(header, secret)
	if errors.Is(err, slack.ErrExpiredTimestamp) {
		return errors.New("its time is more than five minutes from the gateway's")
	}
	if err == nil {
		_, _ = verifier.Write(body) // a hash takes any bytes
		err = verifier.Ensure()
	}
	if err != nil {
		return errors.New("it is not signed with the app's signing secret")
	}
	// What was received before a restart is forgotten, so it must not be taken again.
	if sent, _ := strconv.ParseInt(header.Get("X-Slack-Request-Timestamp"), 10, 64); sent < s.started.Unix() {
		return errors.New("it was signed before this approver started")
	}
	return nil
}

func (rc *receiver) recordForgery(ctx context.Context, from string, problem error) {
	if !rc.recording.Allow() {
		rc.unrecorded.Add(1)
		return
	}
	why := fmt.Sprintf("a request said to be from Slack was refused: %v", problem)
	if more := rc.unrecorded.Swap(0); more > 0 {
		why += fmt.Sprintf(" (and %d more since the last such record)", more)
	}
	rc.desk.Refuse(ctx, "", from, why)
}
