package slack

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"

	"github.com/gorilla/websocket"
	"github.com/slack-go/slack"
	"github.com/slack-go/slack/socketmode"
)

// serveSocket receives over Socket Mode. The library renews a connection that
// Slack retires; one that cannot be made is an error, for the caller to retry.
func (s session) serveSocket(ctx context.Context, in *inbox, token string) error {
	web, err := s.Client()
	if err != nil {
		return err
	}
	dialer := &websocket.Dialer{HandshakeTimeout: callTimeout}
	if transport, ok := web.Transport.(*http.Transport); ok {
		dialer.Proxy, dialer.TLSClientConfig = transport.Proxy, transport.TLSClientConfig.Clone()
	}
	api := slack.New("", slack.OptionAppLevelToken(token), slack.OptionAPIURL(s.APIURL), slack.OptionHTTPClient(web))
	client := socketmode.New(api, socketmode.OptionDialer(dialer))

	var running sync.WaitGroup
	defer running.Wait()
	connected, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	running.Go(func() { stop(client.RunContext(connected)) })
	for {
		select {
		case <-connected.Done():
			if ctx.Err() != nil {
				return nil
			}
			return fmt.Errorf("connecting to Slack: %w", explain(context.Cause(connected)))
		case event := <-client.Events:
			running.Go(func() {
				if err := s.receive(connected, in, client, event); err != nil {
					stop(err)
				}
			})
		}
	}
}

func (s session) receive(ctx context.Context, in *inbox, client *socketmode.Client, event socketmode.Event) error {
	switch data := event.Data.(type) {
	case *slack.ConnectionErrorEvent:
		// The library obeys Retry-After, but after other errors waits for up to five minutes.
		if _, limited := errors.AsType[*slack.RateLimitedError](data.ErrorObj); !limited {
			return data.ErrorObj
		}
	case *socketmode.ErrorBadMessage:
		s.desk.Log().Warn("a message from Slack cannot be read", "error", data.Cause)
	case slack.InteractionCallback:
		in.interact(ctx, in.members(), event.Request.Payload, &data)
		return client.AckCtx(ctx, event.Request.EnvelopeID, nil)
	case slack.SlashCommand:
		return client.AckCtx(ctx, event.Request.EnvelopeID, in.command(ctx, in.members(), event.Request.Payload, data))
	}
	if event.Type == socketmode.EventTypeHello {
		s.desk.Log().Info("connected to Slack", "connections", event.Request.NumConnections)
	}
	return nil
}
