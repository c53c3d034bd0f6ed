package scrub

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

func TestRangesAreAnsweredAsTheServerWould(t *testing.T) {
	for _, size := range []int{1, 100, 3 * margin} {
		u := serve(t, stored(noise(size)))
		for _, asked := range []string{
			"0-0", "0-", "5-", "10-49", "99-", "100-", "100-200", "-1", "-30", "-900000", "0-900000",
			"16384-16385", "20000-30000", "40000-", "49151-", "49152-", "900000-",
		} {
			want, err := u.Transport.RoundTrip(u.request("GET /", "Range", "bytes="+asked))
			if err != nil {
				t.Fatal(err)
			}
			text, _ := io.ReadAll(want.Body)
			want.Body.Close()
			got := u.fetch("GET /", "Range", "bytes="+asked)
			if got.err != nil || got.StatusCode != want.StatusCode || got.Header.Get("Content-Range") != want.Header.Get("Content-Range") ||
				(want.StatusCode == http.StatusPartialContent && got.text != string(text)) {
				t.Errorf("%s of %d: got %d %v (%v), want %d %v", asked, size, got.StatusCode, got.Header, got.err, want.StatusCode, want.Header)
			}
		}
	}
}

func TestASecretCannotBeFetchedInPieces(t *testing.T) {
	padding := noise(2 * margin)
	content := stored(slices.Concat(padding, []byte(secret), padding))
	u := serve(t, func(w http.ResponseWriter, r *http.Request) {
		for _, other := range []string{"X-Ms-Range", "Request-Range"} {
			if asked := r.Header.Get(other); asked != "" {
				r.Header.Set("Range", asked)
			}
		}
		content(w, r)
	})
	for _, name := range rangeHeaders {
		var joined string
		for at := len(padding); at < len(padding)+len(secret); at++ {
			joined += u.fetch("GET /", name, fmt.Sprintf("bytes=%d-%d", at, at)).text
		}
		if joined != cut {
			t.Errorf("byte by byte with %s: %q", name, joined)
		}
	}
	half := fmt.Sprintf("bytes=%d-%d", len(padding), len(padding)+20)
	for _, asked := range []string{half + ",0-1", " " + strings.Replace(half, "=", "= ", 1)} {
		if got := u.fetch("GET /", "Range", asked); got.StatusCode != http.StatusOK || !strings.Contains(got.text, placeholder) {
			t.Errorf("%q got status %d, %v; want the whole", asked, got.StatusCode, got.err)
		}
	}
	for name, got := range map[string]answer{
		"by POST":                u.fetch("POST /", "Range", half),
		"several by POST":        u.fetch("POST /", "Range", half+",0-1"),
		"by another header":      u.fetch("GET /", "Request-Range", half),
		"by both":                u.fetch("GET /", "Request-Range", half, "Range", half),
		"claiming to be of S3's": u.fetch("GET /?partNumber=1", "Request-Range", half),
	} {
		if !errors.Is(got.err, ErrWithheld) {
			t.Errorf("%s: got %q, %v", name, got.text, got.err)
		}
	}
}

func TestOtherKindsOfRangePass(t *testing.T) {
	u := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("partNumber") {
			w.Header().Set("X-Amz-Mp-Parts-Count", "3")
			r.Header.Set("Range", "bytes 5-9/15")
		}
		w.Header().Set("Content-Range", r.Header.Get("Range"))
		w.WriteHeader(http.StatusPartialContent)
		flush(w, "three")
	})
	for _, got := range []answer{u.fetch("GET /rows", "Range", "0-9"), u.fetch("GET /object?partNumber=2")} {
		if got.text != "three" || got.Header.Get("Content-Range") == "" {
			t.Errorf("got %q, %v, %v", got.text, got.Header, got.err)
		}
	}
}

func TestRangesOfACompressedObject(t *testing.T) {
	const part = 50_000
	download := func(u upstream, size int) (joined string, err error) {
		for at := 0; at < size && err == nil; at += part {
			got := u.fetch("GET /", "Range", fmt.Sprintf("bytes=%d-%d", at, at+part-1))
			joined, err = joined+got.text, got.err
		}
		return joined, err
	}
	clean := compress("gzip", noise(4*part))
	var wholes atomic.Int32
	got, err := download(serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Range") == "" {
			wholes.Add(1)
		}
		stored(clean, "Content-Encoding", "gzip", "Etag", `"1"`)(w, r)
	}), len(clean))
	if got != string(clean) || err != nil || wholes.Load() != 1 {
		t.Errorf("got %d of %d bytes, searching the whole %d times: %v", len(got), len(clean), wholes.Load(), err)
	}

	for _, size := range []int{0, 4 * part} {
		dirty := compress("gzip", append(noise(size), strings.Repeat(secret, 9)...))
		if got, err := download(serve(t, stored(dirty, "Content-Encoding", "gzip", "Etag", `"1"`)), len(dirty)); got != "" || !errors.Is(err, ErrWithheld) {
			t.Errorf("of an object with a secret, got %d bytes and %v", len(got), err)
		}
	}

	unversioned := serve(t, stored(clean, "Content-Encoding", "gzip")).fetch("GET /", "Range", "bytes=0-9")
	if unversioned.StatusCode != http.StatusOK || unversioned.text != string(clean) {
		t.Errorf("without an ETag, got status %d and %v; want the whole", unversioned.StatusCode, unversioned.err)
	}

	var version atomic.Int32
	changing := serve(t, func(w http.ResponseWriter, r *http.Request) {
		stored(clean, "Content-Encoding", "gzip", "Etag", fmt.Sprintf(`"%d"`, version.Add(1)))(w, r)
	}).fetch("GET /", "Range", "bytes=0-9")
	if !errors.Is(changing.err, ErrWithheld) {
		t.Errorf("a part of one version passed on the search of another: %v", changing.err)
	}
}
