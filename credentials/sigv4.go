package credentials

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"github.com/wirelatch/wirelatch/internal/lazy"
)

// AWSPlaceholder is both halves of every agent's access key. One for all
// credentials lets a single environment serve endpoints in several accounts.
const AWSPlaceholder = "wirelatch-placeholder-aws"

const (
	payloadHeader = "X-Amz-Content-Sha256"

	signedChunks         = "STREAMING-AWS4-HMAC-SHA256-PAYLOAD"
	signedChunksAndTrail = signedChunks + "-TRAILER"
)

var (
	sigV4Header = lazy.Regexp(`^AWS4-HMAC-SHA256 +Credential=` + AWSPlaceholder +
		`/\d{8}/([a-z0-9-]+)/([A-Za-z0-9-]+)/aws4_request, *SignedHeaders=([^, ]+), *Signature=[0-9a-f]+$`)

	payloadForms = lazy.Regexp(`^(|[0-9a-f]+|UNSIGNED-PAYLOAD|STREAMING-UNSIGNED-PAYLOAD-TRAILER|` + signedChunks + `|` + signedChunksAndTrail + `)$`)

	// presigning is how a URL carries a signature, in versions 4 and 2.
	presigning = filling{names: []string{"X-Amz-Credential", "X-Amz-Signature", "X-Amz-Security-Token", "AWSAccessKeyId"}, placeholder: "\x00"}

	// These services sign a path as it is sent. The others escape it once more.
	s3Services = []string{"s3", "s3express", "s3-object-lambda", "s3-outposts"}
)

// SigV4 signs again, with the real key, what the agent signed with the placeholder.
type SigV4 struct {
	Keys AWSKeys
}

// A signingScope is what the agent's own signature was made for.
type signingScope struct {
	region, service string
	headers         []string
}

// Check implements [RequestSigner].
func (SigV4) Check(request *http.Request) error {
	_, err := scopeOf(request)
	return err
}

// scopeOf returns nil for an anonymous read.
func scopeOf(request *http.Request) (*signingScope, error) {
	if _, err := presigning.form(request.URL.RawQuery); err != nil {
		return nil, errors.New("a presigned URL carries a credential of its own; sign the request in its Authorization header")
	}
	var values [4]string
	for i, name := range []string{"Authorization", payloadHeader, "X-Amz-Security-Token", "X-Amz-S3session-Token"} {
		var err error
		if values[i], err = soleHeader(request, name); err != nil {
			return nil, err
		}
	}
	authorization, payload, session := values[0], values[1], values[2]+values[3]
	match := sigV4Header().FindStringSubmatch(authorization)
	_, queryErr := url.ParseQuery(request.URL.RawQuery)
	switch {
	case session != "":
		return nil, errors.New("the request has a session token of its own; unset AWS_SESSION_TOKEN")
	// An unsigned POST can have another account's signature in its body.
	case authorization == "" && slices.Contains([]string{http.MethodGet, http.MethodHead, http.MethodOptions}, request.Method):
		return nil, nil
	case match == nil:
		return nil, fmt.Errorf("sign the request with Signature Version 4 and the access key %s, which the gateway swaps for the real one", AWSPlaceholder)
	case !payloadForms().MatchString(payload):
		return nil, errors.New("this kind of signed stream is not supported; send the body in one piece")
	case payload == "" && request.ContentLength > maxUnhashedBody:
		return nil, errNeedsHash
	case queryErr != nil:
		return nil, errors.New("the query cannot be signed; percent-encode it")
	}
	return &signingScope{region: match[1], service: match[2], headers: strings.Split(match[3], ";")}, nil
}

// Sign implements [RequestSigner].
func (s SigV4) Sign(keeper *Keeper, request *http.Request) error {
	scope, err := scopeOf(request)
	if err != nil {
		return err
	}
	keys, err := s.Keys.read(request.Context(), keeper)
	if err != nil || scope == nil {
		return err
	}
	payload := request.Header.Get(payloadHeader)
	if payload == "" {
		if payload, err = hashBody(request); err != nil {
			return err
		}
	}
	return scope.sign(request, keys, payload, time.Now().UTC())
}

func (s *signingScope) sign(request *http.Request, keys aws.Credentials, payload string, now time.Time) error {
	// The signer takes every header that it is given, and rewrites the query.
	signed := &http.Request{Method: request.Method, Host: request.Host, URL: new(*request.URL), Header: http.Header{}}
	for name, values := range request.Header {
		if lower := strings.ToLower(name); strings.HasPrefix(lower, "x-amz-") || slices.Contains(s.headers, lower) {
			signed.Header[name] = values
		}
	}
	if slices.Contains(s.headers, "content-length") {
		signed.ContentLength = request.ContentLength
	}
	// A signer of its own, since a shared one keeps a key for each service that an agent names.
	signer := v4.NewSigner(func(options *v4.SignerOptions) {
		options.DisableURIPathEscaping = slices.Contains(s3Services, s.service)
	})
	if err := signer.SignHTTP(request.Context(), keys, signed, payload, s.service, s.region, now); err != nil {
		return err
	}
	request.Host = signed.Host // without a default port
	for _, name := range []string{"Authorization", "X-Amz-Date", "X-Amz-Security-Token"} {
		if value := signed.Header.Get(name); value != "" {
			request.Header.Set(name, value)
		}
	}
	if request.Body != nil && (payload == signedChunks || payload == signedChunksAndTrail) {
		_, seed, _ := strings.Cut(signed.Header.Get("Authorization"), "Signature=")
		request.Body, request.GetBody = newChunkSigner(request, s, keys, now, seed), nil
	}
	return nil
}
