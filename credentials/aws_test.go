package credentials_test

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/middleware"

	"github.com/wirelatch/wirelatch/credentials"
)

//nolint:gosec // made up
const (
	awsID      = "ASIAREALKEYOFTHETEST"
	awsSecret  = "p2Xv/9sQ+real+secret/access+key/4Tn7LmWc"
	awsSession = "IQoJb3JpZ2luX2Vj//real+session+token=="
)

func sum(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

// awsSignature is worked out without the SDK, so that it checks the SDK's use.
func awsSignature(kind, date, scope string, lines ...string) string {
	key := []byte("AWS4" + awsSecret)
	for _, text := range append(strings.Split(scope, "/"), strings.Join(append([]string{kind, date, scope}, lines...), "\n")) {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(text))
		key = mac.Sum(nil)
	}
	return hex.EncodeToString(key)
}

func canonicalQuery(query url.Values) string { return strings.ReplaceAll(query.Encode(), "+", "%20") }

func isRecent(date string) bool {
	at, err := time.Parse("20060102T150405Z", date)
	return err == nil && time.Since(at).Abs() < 15*time.Minute
}

var awsAuthorization = regexp.MustCompile(`^AWS4-HMAC-SHA256 Credential=` + awsID + `/(\d{8}/eu-west-1/(\w+)/aws4_request), SignedHeaders=(\S+), Signature=(\w+)$`)

// verifyAWS checks a request as AWS does, and returns its payload.
func verifyAWS(r *http.Request) ([]byte, error) {
	body, err := io.ReadAll(r.Body)
	match, date := awsAuthorization.FindStringSubmatch(r.Header.Get("Authorization")), r.Header.Get("X-Amz-Date")
	if err != nil || match == nil || !isRecent(date) || r.Header.Get("X-Amz-Security-Token") != awsSession {
		return nil, errors.New("InvalidAccessKeyId")
	}
	scope, service, signed, signature := match[1], match[2], match[3], match[4]
	path, payload := r.URL.EscapedPath(), r.Header.Get("X-Amz-Content-Sha256")
	if service != "s3" {
		path, payload = strings.ReplaceAll(path, "%", "%25"), sum(body)
	}
	for name := range r.Header {
		if name = strings.ToLower(name); strings.HasPrefix(name, "x-amz-") && !strings.Contains(signed, name) {
			return nil, errors.New("AccessDenied")
		}
	}
	r.Header.Set("Host", r.Host)
	canonical := []string{r.Method, path, canonicalQuery(r.URL.Query())}
	for name := range strings.SplitSeq(signed, ";") {
		canonical = append(canonical, name+":"+strings.Join(r.Header.Values(name), ","))
	}
	if signature != awsSignature("AWS4-HMAC-SHA256", date, scope, sum([]byte(strings.Join(append(canonical, "", signed, payload), "\n")))) {
		return nil, errors.New("SignatureDoesNotMatch")
	}
	if !strings.HasPrefix(payload, "STREAMING-") {
		if payload != "UNSIGNED-PAYLOAD" && payload != sum(body) {
			return nil, errors.New("XAmzContentSHA256Mismatch")
		}
		return body, nil
	}
	var content []byte
	chunks := bufio.NewReader(bytes.NewReader(body))
	for size := 1; size > 0; {
		line, _ := chunks.ReadString('\n')
		if _, err := fmt.Sscanf(line, "%x", &size); err != nil {
			return nil, errors.New("IncompleteBody")
		}
		chunk := make([]byte, size)
		_, _ = io.ReadFull(chunks, chunk)
		signature = awsSignature("AWS4-HMAC-SHA256-PAYLOAD", date, scope, signature, sum(nil), sum(chunk))
		if strings.Contains(payload, "HMAC") && !strings.HasSuffix(line, "="+signature+"\r\n") {
			return nil, errors.New("SignatureDoesNotMatch")
		}
		if content = append(content, chunk...); size > 0 {
			_, _ = chunks.Discard(2)
		}
	}
	if trailer, _ := io.ReadAll(chunks); strings.HasSuffix(payload, "TRAILER") && !bytes.Contains(trailer, []byte("x-amz-checksum-crc32:"+crc(content))) {
		return nil, errors.New("BadDigest")
	}
	return content, nil
}

func crc(content []byte) string {
	hash := crc32.NewIEEE()
	hash.Write(content)
	return base64.StdEncoding.EncodeToString(hash.Sum(nil))
}

// startS3 stores objects, and notes the form that each came in. Its errors quote the request, as S3's do.
func startS3(t *testing.T) (server *httptest.Server, forms *sync.Map) {
	objects, forms := new(sync.Map), new(sync.Map)
	return serveTLS(t, func(w http.ResponseWriter, r *http.Request) {
		content, err := verifyAWS(r)
		stored, found := objects.Load(r.URL.Path)
		switch {
		case err != nil || (r.Method == http.MethodGet && !found):
			w.WriteHeader(http.StatusForbidden)
			fmt.Fprintf(w, "<Error><Code>%s</Code><Message>%v</Message></Error>", cmp.Or(err, errors.New("NoSuchKey")), r.Header)
		case r.Method == http.MethodGet:
			w.Header().Set("X-Amz-Checksum-Crc32", crc(stored.([]byte)))
			http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(stored.([]byte)))
		default:
			objects.Store(r.URL.Path, content)
			forms.Store(r.URL.Path, r.Header.Get("X-Amz-Content-Sha256"))
		}
	}), forms
}

func awsAttributes(t *testing.T) string {
	return fmt.Sprintf("access_key_id = %s\nsecret_access_key = %s\nsession_token = %s\n", secretFile(t, awsID), secretFile(t, awsSecret), secretFile(t, awsSession))
}

func (a *agent) awsKeys() aws.Credentials {
	return aws.Credentials{AccessKeyID: a.env.Get("AWS_ACCESS_KEY_ID"), SecretAccessKey: a.env.Get("AWS_SECRET_ACCESS_KEY")}
}

// s3 is built from options alone, so the SDK looks nowhere for credentials.
func (a *agent) s3(keys aws.Credentials) *s3.Client {
	return s3.New(s3.Options{
		Region: "eu-west-1", BaseEndpoint: &a.url, UsePathStyle: true, HTTPClient: a, RetryMaxAttempts: 1,
		Credentials:                aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) { return keys, nil }),
		ResponseChecksumValidation: aws.ResponseChecksumValidationWhenSupported,
	})
}

func randomBytes(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.Read(data)
	return data
}

func TestTheAWSSDKThroughTheGateway(t *testing.T) {
	t.Parallel()
	server, forms := startS3(t)
	a := startAgent(t, server, "aws", awsAttributes(t))
	client, content := a.s3(a.awsKeys()), randomBytes(200_000)
	download := func(key string, span *string) ([]byte, error) {
		object, err := client.GetObject(t.Context(), &s3.GetObjectInput{Bucket: new("bucket"), Key: &key, Range: span, VersionId: new("a b+c")})
		if err != nil {
			return nil, err
		}
		defer object.Body.Close()
		return io.ReadAll(object.Body)
	}
	for form, choose := range map[string]func(*s3.Options){
		"UNSIGNED-PAYLOAD":                   func(*s3.Options) {},
		"STREAMING-UNSIGNED-PAYLOAD-TRAILER": func(o *s3.Options) { o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenSupported },
		sum(content): s3.WithAPIOptions(func(stack *middleware.Stack) error {
			_, err := stack.Finalize.Swap("ComputePayloadHash", &v4.ComputePayloadSHA256{})
			return err
		}),
	} {
		key := "folder/ä b+c=(1)~" + form
		_, err := client.PutObject(t.Context(), &s3.PutObjectInput{Bucket: new("bucket"), Key: &key, Body: bytes.NewReader(content), Metadata: map[string]string{"by": "agent"}}, choose)
		if used, _ := forms.Load("/bucket/" + key); err != nil || used != form {
			t.Fatalf("uploaded as %v, want %s: %v", used, form, err)
		}
		if got, err := download(key, nil); err != nil || !bytes.Equal(got, content) {
			t.Errorf("%s: downloaded %d bytes, %v", form, len(got), err)
		}
		if got, err := download(key, new("bytes=50000-99999")); err != nil || !bytes.Equal(got, content[50_000:100_000]) {
			t.Errorf("%s: downloaded %d bytes of a range, %v", form, len(got), err)
		}
	}
	if _, err := download("missing", nil); !strings.Contains(fmt.Sprint(err), "X-Amz-Security-Token:["+credentials.Placeholder("api")) {
		t.Errorf("an error that quotes the request: %v", err)
	}

	foreign := a.s3(aws.Credentials{AccessKeyID: "AKIAOWNKEYOFTHEAGENT", SecretAccessKey: "own"})
	upload := &s3.PutObjectInput{Bucket: new("bucket"), Key: new("foreign")}
	if _, err := foreign.PutObject(t.Context(), upload); !strings.Contains(fmt.Sprint(err), "AccessDenied: wirelatch denied this: sign the request with") {
		t.Errorf("another account's key: %v", err)
	}
	presigned, err := s3.NewPresignClient(foreign).PresignPutObject(t.Context(), upload)
	check(t, err)
	if body := a.expect(http.StatusForbidden, strings.TrimPrefix(presigned.URL, a.url), "", ""); !strings.Contains(body, "presigned") {
		t.Errorf("a presigned URL: %s", body)
	}
	a.expectNoLeak(awsID, awsSecret, awsSession)
}

func TestSignedChunksAndBodiesWithoutAHash(t *testing.T) {
	t.Parallel()
	server, _ := startS3(t)
	a := startAgent(t, server, "aws", awsAttributes(t))
	send := func(service, payload string, body []byte) {
		t.Helper()
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPut, a.url+"/a%20b?z=1&a=%2F", bytes.NewReader(body))
		check(t, err)
		if payload != "" {
			request.Header.Set("X-Amz-Content-Sha256", payload)
		}
		check(t, v4.NewSigner().SignHTTP(t.Context(), a.awsKeys(), request, "unchecked", service, "eu-west-1", time.Now().Add(-time.Hour)))
		response, err := a.Do(request)
		check(t, err)
		defer response.Body.Close()
		if text, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusOK {
			t.Errorf("%d bytes to %s: %s", len(body), service, text)
		}
	}
	var chunked []byte
	for _, size := range []int{65536, 65536, 10, 0} {
		chunked = fmt.Appendf(chunked, "%x;chunk-signature=%s\r\n%s\r\n", size, sum(nil), randomBytes(size))
	}
	send("s3", "STREAMING-AWS4-HMAC-SHA256-PAYLOAD", chunked)
	for _, size := range []int{0, 100, 1 << 20, 1<<20 + 1} {
		send("lambda", "", randomBytes(size))
	}
}
