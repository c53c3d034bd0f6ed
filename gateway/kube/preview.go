package kube

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/gateway/web"
	"github.com/wirelatch/wirelatch/internal/textdiff"
	"github.com/wirelatch/wirelatch/parsers/kube"
	"github.com/wirelatch/wirelatch/policy"
)

const (
	previewTimeout = 10 * time.Second

	// absent is the version of an object that does not exist.
	absent = "absent"

	// maxTries bounds the races lost to a controller that is writing the object's status.
	maxTries = 8
)

// A change is an update, patch or delete, which may be held.
type change struct {
	call    *web.Call
	request *kube.Request
	subject kube.Subject
}

// previewer never denies: a card says what it could not find out.
func (ch *change) previewer(wait *gateway.Wait) gateway.Previewer {
	return func(ctx context.Context, permit *gateway.Permit, _ policy.RowLimits) (*gateway.Preview, error) {
		ctx, cancel := context.WithTimeout(ctx, previewTimeout)
		defer cancel()
		c, preview := client{ch.call, permit}, &gateway.Preview{}
		var err error
		if ch.request.Verb == kube.Delete {
			err = ch.previewDelete(ctx, c, preview)
		} else {
			err = ch.previewWrite(ctx, c, preview)
		}
		if err != nil {
			preview.Summary = "No preview: " + err.Error() + "."
		}
		if preview.Version == "" {
			preview.Summary += " The approval is not tied to a version."
		}
		wait.Exact = append(wait.Exact, []byte(preview.Version)) // so a retry after a change gets a new card
		return preview, nil
	}
}

// current returns the object's state, and the version that an approval would be for.
func (ch *change) current(ctx context.Context, c client) (kube.State, error) {
	reply, err := c.do(ctx, http.MethodGet, url.URL{Path: ch.call.Request.URL.Path}, acceptJSON, kube.Write{})
	switch {
	case hasStatus(err, http.StatusNotFound):
		return kube.State{Version: absent}, nil
	case err != nil:
		return kube.State{}, err
	}
	return ch.request.ReadState(reply)
}

func (ch *change) pinned(to kube.State) (kube.Write, error) {
	body, err := ch.call.Body.Peek(kube.MaxBody + 1)
	if err != nil {
		return kube.Write{}, err
	}
	return ch.request.Pinned(kube.Write{ContentType: ch.call.Request.Header.Get("Content-Type"), Body: body}, to)
}

func (ch *change) previewWrite(ctx context.Context, c client, preview *gateway.Preview) error {
	for try := 1; ; try++ {
		before, err := ch.current(ctx, c)
		if err != nil {
			return err
		}
		preview.Version = before.Version
		after, err := ch.dryRun(ctx, c, before)
		if status, refused := errors.AsType[*statusError](err); refused {
			if status.code == http.StatusConflict && try < maxTries && ch.movedOn(ctx, c, before) {
				continue
			}
			if preview.Summary = "Its dry run failed: " + err.Error() + "."; !ch.request.MayQuoteSecret(before) {
				preview.Text = fmt.Sprintf("%.2000s", status.message)
			}
			return nil
		}
		if err != nil {
			return err
		}
		was, now, err := ch.request.Compare(before, after)
		switch preview.Text = textdiff.Unified(was, now); {
		case before.Version == absent:
			preview.Summary = "A dry run creates the object."
		case preview.Text == "":
			preview.Summary = "A dry run changes nothing."
		default:
			preview.Summary = "A dry run changes the object."
		}
		return err
	}
}

// movedOn tells a conflict that another write caused from one that would come again.
func (ch *change) movedOn(ctx context.Context, c client, from kube.State) bool {
	now, err := ch.current(ctx, c)
	return err == nil && now.ResourceVersion != from.ResourceVersion
}

func (ch *change) dryRun(ctx context.Context, c client, before kube.State) (kube.State, error) {
	if !ch.subject.BuiltIn && !ch.servedLocally(ctx, c) {
		return kube.State{}, errors.New("an extension may serve this resource, and might carry out a dry run for real")
	}
	write, err := ch.pinned(before)
	if err != nil {
		return kube.State{}, err
	}
	in := ch.call.Request
	query := in.URL.Query()
	query.Set("dryRun", "All")
	reply, err := c.do(ctx, in.Method, url.URL{Path: in.URL.Path, RawQuery: query.Encode()}, acceptJSON, write)
	if err != nil {
		return kube.State{}, err
	}
	return ch.request.ReadState(reply)
}

// servedLocally reports whether the API server itself serves the group, as it does custom resources.
func (ch *change) servedLocally(ctx context.Context, c client) bool {
	type apiService struct {
		Spec struct {
			Service *struct{} `json:"service"`
		} `json:"spec"`
	}
	parts := strings.Split(ch.call.Request.URL.Path, "/") // as in /apis/GROUP/VERSION/...
	service, err := get[apiService](ctx, c, url.URL{Path: "/apis/apiregistration.k8s.io/v1/apiservices/" + parts[3] + "." + parts[2]}, acceptJSON)
	return err == nil && service.Spec.Service == nil
}
