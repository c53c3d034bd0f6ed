package main

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
)

const quietStreams = 1000

// A feed is a source of events, each a line that holds its id.
type feed struct {
	way         httpWay
	busy, quiet string // the paths of a stream that has every event, and of one that has none

	// publish goes straight to the server.
	publish func(ctx context.Context, id string) error
}

// compareFeeds prints the time from publishing an event to reading it, with and without other streams open.
func (b *bench) compareFeeds(ctx context.Context, kind string, feeds ...feed) error {
	b.heading = "delay of one event (ms)"
	for _, f := range feeds {
		beside := func(name string, others int) route {
			return route{name, func(ctx context.Context) (float64, error) { return b.eventDelay(ctx, f, others) }}
		}
		if err := b.compare(ctx, kind+", "+f.way.name, beside("alone", 0), beside("1,000 more open", quietStreams)); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) eventDelay(ctx context.Context, f feed, others int) (float64, error) {
	ctx, end := context.WithCancelCause(ctx) // and with it the streams
	defer end(nil)
	transport := f.way.transport(ctx)
	open := func(path string) (io.Reader, error) {
		response, err := call{method: http.MethodGet, path: path}.send(ctx, f.way, transport)
		if err != nil {
			return nil, err
		}
		context.AfterFunc(ctx, func() { _ = response.Body.Close() })
		if response.StatusCode != http.StatusOK {
			return nil, fmt.Errorf("%s: got %s", path, response.Status)
		}
		return response.Body, nil
	}
	ended := make(chan error, others)
	err := inParallel(others, func(int) error {
		stream, err := open(f.quiet)
		if err == nil {
			go func() {
				_, err := io.Copy(io.Discard, stream)
				ended <- err
			}()
		}
		return err
	})
	if err != nil {
		return 0, err
	}
	stream, err := open(f.busy)
	if err != nil {
		return 0, err
	}
	lines := bufio.NewReader(stream)
	times, err := b.sample(ctx, b.duration, func(context.Context) error {
		id := strings.ToLower(rand.Text())
		go func() { // the server's answer to this is no part of the delay
			if err := f.publish(ctx, id); err != nil {
				end(err)
			}
		}()
		for {
			if line, err := lines.ReadString('\n'); err != nil || strings.Contains(line, id) {
				return err
			}
		}
	})
	if err != nil {
		return 0, errors.Join(err, context.Cause(ctx))
	}
	if len(ended) > 0 {
		return 0, errors.Join(fmt.Errorf("%d of the other streams ended", len(ended)), <-ended)
	}
	return median(times), nil
}

func benchStreams(ctx context.Context, b *bench) error {
	_, ways, err := b.serveAPI(ctx, protocolsPolicy, api{Name: "protocols"})
	if err != nil {
		return err
	}
	publisher := ways[0].transport(ctx)
	var feeds []feed
	for _, way := range ways {
		feeds = append(feeds, feed{
			way:     way,
			busy:    "/feed/busy",
			quiet:   "/feed/quiet",
			publish: func(ctx context.Context, id string) error { return post("/feed", id, 0).make(ctx, ways[0], publisher) },
		})
	}
	return b.compareFeeds(ctx, "server-sent events", feeds...)
}

// handleFeed sends the body of each POST to the newest busy stream.
func handleFeed(paths *http.ServeMux) {
	var newest atomic.Pointer[chan []byte]
	paths.HandleFunc("POST /feed", func(_ http.ResponseWriter, r *http.Request) {
		id, _ := io.ReadAll(r.Body) // the client checks it
		*newest.Load() <- id
	})
	paths.HandleFunc("GET /feed/{kind}", func(w http.ResponseWriter, r *http.Request) {
		events := make(chan []byte, 1)
		if r.PathValue("kind") == "busy" {
			newest.Store(&events)
		}
		w.Header().Set("Content-Type", "text/event-stream")
		for http.NewResponseController(w).Flush() == nil {
			select {
			case id := <-events:
				_, _ = fmt.Fprintf(w, "data: %s\n\n", id)
			case <-r.Context().Done():
				return
			}
		}
	})
}
