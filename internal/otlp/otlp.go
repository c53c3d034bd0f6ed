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

	common "go.opentelemetry.io/proto/slim/otlp/common/v1"
	resource "go.opentelemetry.io/proto/slim/otlp/resource/v1"
	"google.golang.org/protobuf/proto"

	"github.com/wirelatch/wirelatch/audit"
	"github.com/wirelatch/wirelatch/credentials"
	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/internal/version"
)

const sendEvery, maxPause = time.Second, 30 * time.Second

// A signal is one of OTLP's kinds of data.
type signal struct {
	name   string
	encode func([]audit.Found) (_ batch, unfinished []audit.Found)
}

// A batch is the log records or spans of one request.
type batch interface {
	size() int
	halves() (batch, batch)
	request() proto.Message
	rejections(answer []byte) (count int64, why string)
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
		e := &exporter{signal: signal, client: client}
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

func scope() *common.InstrumentationScope { return &common.InstrumentationScope{Name: "wirelatch"} }

func thisGateway() *resource.Resource {
	host, _ := os.Hostname() // left out if there is none
	var a attributes
	a.addText("service.name", "wirelatch")
	a.addText("service.version", version.String())
	a.addText("host.name", host)
	return &resource.Resource{Attributes: a}
}

type exporter struct {
	signal
	feed   audit.Feed
	client *client
	pause  time.Duration // after the last attempt, if it failed
}

func (e *exporter) send(ctx context.Context, records []audit.Found) ([]audit.Found, error) {
	items, unfinished := e.encode(records)
	if items.size() == 0 {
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
func (e *exporter) deliver(ctx context.Context, items batch) error {
	request, err := proto.Marshal(items.request())
	if err != nil {
		return err
	}
	response, err := e.client.post(ctx, request)
	switch {
	case !errors.Is(err, errRefused):
		if count, why := items.rejections(response); count > 0 {
			e.drop(uint64(count), why)
		}
		return err
	case items.size() > 1:
		first, second := items.halves()
		if err := e.deliver(ctx, first); err != nil {
			return err
		}
		return e.deliver(ctx, second)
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
