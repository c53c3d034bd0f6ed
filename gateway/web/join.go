package web

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/wirelatch/wirelatch/internal/replay"
)

// switchProtocols passes a 101 response on, and then joins the two connections.
// If it reports that it has not begun, the call is still to be answered.
func switchProtocols(ctx context.Context, w http.ResponseWriter, asked string, response *http.Response) (begun bool, _ error) {
	upstream, ok := response.Body.(io.ReadWriteCloser)
	if given := response.Header.Get("Upgrade"); !ok || asked == "" || !strings.EqualFold(asked, given) {
		return false, fmt.Errorf("the server switched to the protocol %.40q, when %.40q was asked for", given, asked)
	}
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return false, err
	}
	defer conn.Close()
	head := *response
	head.Body = nil
	if err := errors.Join(head.Write(buffered), buffered.Flush()); err != nil {
		return true, err
	}
	early, _ := buffered.Peek(buffered.Reader.Buffered())
	_ = join(ctx, conn, upstream, bytes.NewReader(early)) // either side may simply hang up
	return true, nil
}

// join carries bytes both ways until both sides have finished or ctx ends. The
// upstream first gets what has already been read from the client.
func join(ctx context.Context, client, upstream io.ReadWriteCloser, early io.Reader) error {
	defer context.AfterFunc(ctx, func() {
		upstream.Close()
		client.Close()
	})()
	ended := make(chan error, 2)
	forward := func(to io.WriteCloser, from io.Reader) {
		_, err := io.Copy(to, from)
		if err == nil && errors.Is(replay.CloseWrite(to), http.ErrNotSupported) { // if its peer has gone, the other direction ends too
			to.Close()
		}
		ended <- err
	}
	go forward(upstream, io.MultiReader(early, client))
	go forward(client, upstream)
	if err := <-ended; err != nil {
		return err
	}
	// One side has finished, so the other gets time only for its last words.
	select {
	case err := <-ended:
		return err
	case <-time.After(headerTimeout):
		return nil
	}
}
