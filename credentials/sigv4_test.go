package credentials

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
)

var unsigned = strings.Repeat("0", 64)

func chunks(signatures ...string) (body string) {
	for i, size := range []int{65536, 1024, 0} {
		if body += fmt.Sprintf("%x;chunk-signature=%s\r\n", size, signatures[i]); size > 0 {
			body += strings.Repeat("a", size) + "\r\n"
		}
	}
	return body
}

// The keys, requests and signatures are the worked examples of the Amazon S3 API Reference.
func TestSignedChunksMatchAmazonsExamples(t *testing.T) {
	keys := aws.Credentials{AccessKeyID: "AKIAIOSFODNN7EXAMPLE", SecretAccessKey: "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"} //nolint:gosec // published
	const checksum = "x-amz-checksum-crc32c:sOO8/Q==\r\nx-amz-trailer-signature:"
	for _, tt := range []struct{ payload, signedHeaders, trailer, sent, want string }{
		{signedChunks, "content-encoding;content-length", "", chunks(unsigned, unsigned, unsigned) + "\r\n", chunks(
			"ad80c730a21e5b8d04586a2213dd63b9a0e99e0e2307b0ade35a65485a288648",
			"0055627c9e194cb4542bae2aa5492e3c1575bbb81b612b7d234b86a503ef5497",
			"b6c6ea8a5354eaf15b3cb7646744f4275b71ea724fed81ceb9323e279d449df9") + "\r\n"},
		{signedChunksAndTrail, "content-encoding", "x-amz-checksum-crc32c", chunks(unsigned, unsigned, unsigned) + checksum + unsigned + "\r\n\r\n", chunks(
			"b474d8862b1487a5145d686f57f013e54db672cee1c953b3010fb58501ef5aa2",
			"1c1344b170168f8e65b41376b44b20fe354e373826ccbbe2c1d40a8cae51e5c7",
			"2ca2aba2005185cf7159c6277faf83795951dd77a3a99e6e65d5c9f85863f992") +
			checksum + "d81f82fc3505edab99d459891051a732e8730629a2e4a59689829ca17fe2e435\r\n\r\n"},
	} {
		request := httptest.NewRequest(http.MethodPut, "https://s3.amazonaws.com/examplebucket/chunkObject.txt", strings.NewReader(tt.sent))
		request.Header = http.Header{
			payloadHeader: {tt.payload}, "Content-Encoding": {"aws-chunked"}, "Accept": {"not signed"},
			"X-Amz-Storage-Class": {"REDUCED_REDUNDANCY"}, "X-Amz-Decoded-Content-Length": {"66560"},
		}
		if tt.trailer != "" {
			request.Header.Set("X-Amz-Trailer", tt.trailer)
		}
		scope := signingScope{"us-east-1", "s3", strings.Split(tt.signedHeaders, ";")}
		if err := scope.sign(request, keys, tt.payload, time.Date(2013, 5, 24, 0, 0, 0, 0, time.UTC)); err != nil {
			t.Fatal(err)
		}
		if got, err := io.ReadAll(request.Body); string(got) != tt.want || err != nil {
			t.Errorf("%s: got %q, %v", tt.payload, strings.ReplaceAll(string(got), "aaaa", ""), err)
		}
	}
}

func signedBy(key string) string {
	return "Authorization: AWS4-HMAC-SHA256 Credential=" + key + "/20260101/eu-west-1/s3/aws4_request, SignedHeaders=host, Signature=" + unsigned
}

var signer = SigV4{AWSKeys{ID: fixed("AKIA-real"), Secret: fixed("real-secret")}}

func TestMalformedChunksAreNotSigned(t *testing.T) {
	line := ";chunk-signature=" + unsigned + "\r\n"
	for name, body := range map[string]string{
		"no signature":     "1\r\na\r\n",
		"short":            "5" + line + "a",
		"long":             "1" + line + "aaaa\r\n",
		"no last chunk":    "1" + line + "a\r\n",
		"past the limit":   "ffffffff" + line,
		"an endless line":  strings.Repeat("1", 10000),
		"endless trailers": "0" + line + strings.Repeat("a:b\r\n", 10000),
	} {
		request := sketch{"", signedBy(AWSPlaceholder) + "\n" + payloadHeader + ": " + signedChunks, body}.request(t)
		if err := signer.Sign(new(Keeper), request); err != nil {
			t.Fatal(err)
		}
		if _, err := io.ReadAll(request.Body); err == nil {
			t.Errorf("%s: the body was read to its end", name)
		}
	}
}

func TestAnUploadIsSignedAsItStreams(t *testing.T) {
	chunk := "10000;chunk-signature=" + unsigned + "\r\n" + strings.Repeat("a", 0x10000) + "\r\n"
	for _, payload := range []string{signedChunks, "STREAMING-UNSIGNED-PAYLOAD-TRAILER", "UNSIGNED-PAYLOAD", unsigned} {
		request := sketch{headers: signedBy(AWSPlaceholder) + "\n" + payloadHeader + ": " + payload}.request(t)
		upload := strings.NewReader(strings.Repeat(chunk, 20))
		request.Body = io.NopCloser(upload)
		if err := signer.Sign(new(Keeper), request); err != nil {
			t.Fatal(err)
		}
		if _, err := io.CopyN(io.Discard, request.Body, int64(len(chunk))); err != nil || upload.Len() < 18*len(chunk) {
			t.Errorf("%s: %d bytes were read to send the first chunk (%v)", payload, 20*len(chunk)-upload.Len(), err)
		}
	}
}

func TestABodyThatIsKeptIsPaidFor(t *testing.T) {
	const size = 4 << 20
	for _, payload := range []string{"", signedChunks} {
		body := fmt.Sprintf("%x;chunk-signature=%s\r\n%s\r\n0;chunk-signature=%[2]s\r\n\r\n", size, unsigned, strings.Repeat("a", size))
		for left, want := range map[int]error{size / 2: io.ErrShortBuffer, 3 * size: nil} {
			request := sketch{"", signedBy(AWSPlaceholder) + "\n" + payloadHeader + ": " + payload, body}.request(t)
			request = request.WithContext(WithBudget(t.Context(), func(bytes int) error {
				if left -= bytes; left < 0 {
					return io.ErrShortBuffer
				}
				return nil
			}))
			err := signer.Sign(new(Keeper), request)
			if err == nil {
				_, err = io.Copy(io.Discard, request.Body)
			}
			if !errors.Is(err, want) {
				t.Errorf("payload %q: got %v, want %v", payload, err, want)
			}
		}
	}
}

func TestOnlyThePlaceholdersSignatureIsReplaced(t *testing.T) {
	ours := signedBy(AWSPlaceholder)
	for name, sent := range map[string]sketch{
		"another key":          {headers: signedBy("OWNKEY")},
		"a second header":      {headers: ours + "\n" + signedBy("OWNKEY")},
		"a second credential":  {headers: ours + ", Credential=OWNKEY"},
		"version 2":            {headers: "Authorization: AWS OWNKEY:c2ln"},
		"version 4a":           {headers: strings.Replace(ours, "HMAC", "ECDSA-P256", 1)},
		"a bearer token":       {headers: "Authorization: Bearer " + ownKey},
		"a session token":      {headers: ours + "\nX-Amz-Security-Token: " + ownKey},
		"presigned":            {query: "X-Amz-Credential=OWNKEY", headers: ours},
		"presigned, lowercase": {query: "x-amz-signature=00", headers: ours},
		"presigned, version 2": {query: "AWSAccessKeyId=OWNKEY", headers: ours},
		"an unsigned POST":     {headers: asMultipart, body: parts("X-Amz-Credential", "OWNKEY")},
		"signed events":        {headers: ours + "\n" + payloadHeader + ": STREAMING-AWS4-HMAC-SHA256-EVENTS"},
		"a malformed query":    {query: "a=%zz", headers: ours},
	} {
		if signer.Check(sent.request(t)) == nil || signer.Sign(new(Keeper), sent.request(t)) == nil {
			t.Errorf("%s: not refused", name)
		}
	}
	request := sketch{headers: ours}.request(t)
	if request.ContentLength = maxUnhashedBody + 1; signer.Check(request) == nil {
		t.Error("a body past the limit, without its hash: not refused")
	}
}

func TestAWSKeysAsADocument(t *testing.T) {
	const fields = `{"Version": 1, "AccessKeyId": "ASIA-real", "SecretAccessKey": "real-secret", "SessionToken": "real-session"`
	keeper := new(Keeper).For("aws")
	keys, err := AWSKeys{Document: fixed(fields + `, "Expiration": "2999-01-01T00:00:00+00:00"}`)}.read(t.Context(), keeper)
	if text := keys.AccessKeyID + keys.SecretAccessKey + keys.SessionToken; err != nil || keeper.Secrets().Replace(text) != strings.Repeat(Placeholder("aws"), 3) {
		t.Errorf("got %q, %v", text, err)
	}
	for want, document := range map[string]string{"expired": fields + `, "Expiration": "2020-01-01T00:00:00Z"}`, "not JSON": fields} {
		if _, err := (AWSKeys{Document: fixed(document)}).read(t.Context(), new(Keeper)); !strings.Contains(fmt.Sprint(err), want) || strings.Contains(fmt.Sprint(err), "real") {
			t.Errorf("got %v, want %q and no secret", err, want)
		}
	}
}
