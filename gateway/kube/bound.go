package kube

import (
	"bytes"
	"errors"
	"io"
	"net/http"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/parsers/kube"
)

var errChanged = errors.New("wirelatch did not send this, because what it acts on has changed since the approver saw it; send it again for a new approval")

// send carries out an approved change only on the version that its card showed.
// The object may have a newer status by now, so the server's precondition is the
// resourceVersion at which it was last seen to be otherwise the same.
func (ch *change) send(permit *gateway.Permit, out *http.Request, roundTrip func(*http.Request) (*http.Response, error)) (*http.Response, error) {
	if permit.Shown == nil || permit.Shown.Version == "" {
		return roundTrip(out)
	}
	c := client{ch.call, permit}
	if ch.isCollection() {
		return ch.sendToMembers(c, out, roundTrip)
	}
	for try := 1; ; try++ {
		now, err := ch.current(out.Context(), c)
		switch {
		case err != nil:
			return nil, err
		case now.Version != permit.Shown.Version:
			return conflict(out, errChanged), nil
		}
		write, err := ch.pinned(now)
		if errors.Is(err, kube.ErrOwnPrecondition) {
			return conflict(out, err), nil
		} else if err != nil {
			return nil, err
		}
		response, err := roundTrip(withBody(out, write))
		if err != nil || response.StatusCode != http.StatusConflict || try == maxTries || !ch.movedOn(out.Context(), c, now) {
			return response, err
		}
		_ = response.Body.Close() // it stored nothing, and is tried again
	}
}

// sendToMembers has the server choose a collection's members as of the list that was checked.
func (ch *change) sendToMembers(c client, out *http.Request, roundTrip func(*http.Request) (*http.Response, error)) (*http.Response, error) {
	members, err := ch.members(out.Context(), c)
	switch {
	case err != nil:
		return nil, err
	case versionOf(members) != c.permit.Shown.Version:
		return conflict(out, errChanged), nil
	}
	options, err := ch.request.DeleteBody() // or the version would be taken for each member's precondition
	if err != nil {
		return nil, err
	}
	query := out.URL.Query()
	query.Set("resourceVersion", members.ResourceVersion)
	query.Set("resourceVersionMatch", string(meta.ResourceVersionMatchExact))
	out.URL.RawQuery = query.Encode()
	return roundTrip(withBody(out, options))
}

func withBody(out *http.Request, write kube.Write) *http.Request {
	out = out.Clone(out.Context())
	out.Body, out.ContentLength, out.TransferEncoding = io.NopCloser(bytes.NewReader(write.Body)), int64(len(write.Body)), nil
	out.Header.Set("Content-Type", write.ContentType)
	return out
}

func conflict(out *http.Request, cause error) *http.Response {
	body := encodeStatus(http.StatusConflict, meta.StatusReasonConflict, cause.Error())
	return &http.Response{
		StatusCode: http.StatusConflict, Request: out, Header: http.Header{"Content-Type": {acceptJSON}},
		Body: io.NopCloser(bytes.NewReader(body)), ContentLength: int64(len(body)),
	}
}
