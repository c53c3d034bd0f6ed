// Package otlp exports the audit log to an OpenTelemetry collector, as log records
// and as spans. It follows the files, so no action waits for it, and it carries on
// where it was after a restart or an outage.
package otlp

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/wirelatch/wirelatch/audit"
	"github.com/wirelatch/wirelatch/credentials"
	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/internal/version"
)

const sendEvery, maxPause = time.Second, 30 * time.Second

// A signal is one of OTLP's kinds of data.
type signal struct {
	name   string
	encode func([]audit.Found) (items []message, unfinished []audit.Found)
}

func signals(settings *config.OTLP) (chosen []signal) {
	if settings != nil && settings.Logs {
		chosen = append(chosen, signal{"logs", logRecords})
	}
	if settings != nil && settings.Traces {
		chosen = append(chosen, signal{"traces", spans})
	}
	return chosen
}

// Feeds returns one for each signal that is exported, opened. Call it before the log is opened.
func Feeds(ctx context.Context, settings config.Settings, log *slog.Logger) (feeds []*audit.Feed, _ error) {
	keeper := new(credentials.Keeper)
	for _, signal := range signals(settings.OTLP) {
		client, err := newClient(settings.OTLP, signal.name, keeper)
		if err != nil {
			return nil, err
		}
		if _, err := client.header(ctx); err != nil && !errors.Is(err, credentials.ErrUnavailable) {
			return nil, err
		}
		e := &exporter{signal: signal, client: client, resource: resource()}
		e.feed = audit.Feed{
			Name: "otlp_" + signal.name, Dir: settings.AuditDir(), Bookmark: filepath.Join(settings.StateDir, "audit.otlp-"+signal.name),
			Every: sendEvery, Log: log, Send: e.send,
		}
		if err := e.feed.Open(false); err != nil {
			return nil, err
		}
		feeds = append(feeds, &e.feed)
	}
	return feeds, nil
}

// Check sends the collector an empty request for each signal.
func Check(ctx context.Context, settings *config.OTLP, keeper *credentials.Keeper) error {
	for _, signal := range signals(settings) {
		client, err := newClient(settings, signal.name, keeper)
		if err != nil {
			return err
		}
		_, err = client.post(ctx, nil)
		if client.http.CloseIdleConnections(); err != nil {
			return err
		}
	}
	return nil
}

func resource() message {
	host, _ := os.Hostname() // left out if there is none
	a := attributes{field: 1}
	a.addText("service.name", "wirelatch")
	a.addText("service.version", version.String())
	a.addText("host.name", host)
	return a.message
}

type exporter struct {
	signal
	feed     audit.Feed
	client   *client
	resource message
	pause    time.Duration // after the last attempt, if it failed
}

func (e *exporter) send(ctx context.Context, records []audit.Found) ([]audit.Found, error) {
	items, unfinished := e.encode(records)
	if len(items) == 0 {
		return unfinished, nil
	}
	if err := e.deliver(ctx, items); err != nil {
		asked, _ := errors.AsType[audit.Later](err)
		e.pause = min(max(2*e.pause, sendEvery), maxPause)
		return nil, audit.Later{Err: err, Pause: max(e.pause, asked.Pause)}
	}
	e.pause = 0
	return unfinished, nil
}

// deliver halves a batch that is refused, so that one record takes no other with it.
func (e *exporter) deliver(ctx context.Context, items []message) error {
	response, err := e.client.post(ctx, request(e.resource, items))
	switch {
	case !errors.Is(err, errRefused):
		if count, why := rejections(response); count > 0 {
			e.drop(count, why)
		}
		return err
	case len(items) > 1:
		if err := e.deliver(ctx, items[:len(items)/2]); err != nil {
			return err
		}
		return e.deliver(ctx, items[len(items)/2:])
	}
	// What refuses an empty request too, as a TLS port does plain HTTP, has no quarrel with the record.
	if _, err := e.client.post(ctx, nil); err != nil {
		return err
	}
	e.drop(1, err.Error())
	return nil
}

func (e *exporter) drop(count uint64, why string) {
	e.feed.Dropped.Add(count)
	e.feed.Log.Error("the collector will not take some records, which stay in the audit files alone", "to", e.feed.Name, "count", count, "error", cut(why, 300))
}
