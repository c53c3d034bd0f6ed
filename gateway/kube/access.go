package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/internal/config"
)

// A LoginError is the API server's status for a login that it does not take.
type LoginError int

func (e LoginError) Error() string {
	return fmt.Sprintf("the API server answered %d %s", int(e), http.StatusText(int(e)))
}

// MayDoAnything logs in, and asks the cluster whether that login is an administrator's.
// Any login may ask this, and the question changes nothing.
func MayDoAnything(ctx context.Context, permit *gateway.Permit, endpoint *config.Endpoint) (bool, error) {
	const (
		path     = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
		question = `{"apiVersion":"authorization.k8s.io/v1","kind":"SelfSubjectAccessReview","spec":{"resourceAttributes":{"verb":"*","group":"*","resource":"*"}}}`
		maxReply = 1 << 20
	)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://"+endpoint.Kubernetes.Alias.Address()+path, strings.NewReader(question))
	if err != nil {
		return false, err
	}
	request.Header.Set("Content-Type", "application/json")
	logIn(endpoint, request)
	response, err := permit.RoundTrip(request, gateway.Room{})
	if err != nil {
		return false, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusCreated {
		return false, LoginError(response.StatusCode)
	}
	var review struct{ Status struct{ Allowed bool } }
	err = json.NewDecoder(io.LimitReader(response.Body, maxReply)).Decode(&review)
	return review.Status.Allowed, err
}
