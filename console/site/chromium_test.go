package site_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/webauthn"
	"github.com/chromedp/chromedp"

	"github.com/wirelatch/wirelatch/internal/gatewaytest"
)

type screen struct {
	name          string
	width, height int64
	options       []chromedp.EmulateViewportOption
}

var (
	desktop = screen{"desktop", 1200, 940, nil}
	phone   = screen{"phone", 375, 740, []chromedp.EmulateViewportOption{chromedp.EmulateMobile, chromedp.EmulateTouch}}
)

// A browser is a real Chromium. A script's exception or a breach of the content
// policy fails its test, and it says yes to every question.
type browser struct {
	t   *testing.T
	ctx context.Context
}

func startBrowser(t *testing.T, size screen) browser {
	t.Helper()
	path, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatalf("%v; `make test` installs it, from scripts/programs.txt", err)
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU,
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1"),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.WSURLReadTimeout(2*gatewaytest.Patience))
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	b := browser{t, ctx}
	b.resize(size)

	messages, dialogs, read := chromedp.Console(ctx), chromedp.Events(ctx, page.JavascriptDialogOpening), make(chan struct{})
	t.Cleanup(func() {
		cancel()
		<-read
	})
	go func() {
		defer close(read)
		for message, err := range messages {
			if err == nil && (message.IsException() || strings.Contains(message.String(), "Content Security Policy") || strings.Contains(message.String(), "Trusted")) {
				t.Errorf("in the page: %s", message)
			}
		}
	}()
	go func() {
		for _, err := range dialogs {
			if err != nil {
				return
			}
			_, _ = chromedp.Call(ctx, page.HandleJavaScriptDialog, page.HandleJavaScriptDialogParams{Accept: true}) // else the test waits in vain
		}
	}()
	return b
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

func call[P, R any](b browser, command cdp.Command[P, R], params P) R {
	b.t.Helper()
	result, err := chromedp.Call(b.ctx, command, params)
	if err != nil {
		b.t.Fatal(err)
	}
	return result
}

func eval[T any](b browser, format string, args ...any) T {
	b.t.Helper()
	result, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](fmt.Sprintf(format, args...), chromedp.EvalAwaitPromise))
	if err != nil {
		b.t.Fatal(err)
	}
	return result
}

func (b browser) resize(size screen) {
	b.t.Helper()
	b.do(chromedp.EmulateViewport(size.width, size.height, size.options...))
}

func (b browser) open(address string) {
	b.t.Helper()
	b.do(chromedp.Navigate(address))
}

// see waits for an element that has the text.
func (b browser) see(selector, text string) {
	b.t.Helper()
	found := chromedp.Evaluate[bool](fmt.Sprintf(`[...document.querySelectorAll(%q)].some(e => e.innerText.includes(%q))`, selector, text))
	for deadline := time.Now().Add(gatewaytest.Patience); ; time.Sleep(20 * time.Millisecond) {
		if ok, _ := chromedp.Run(b.ctx, found); ok { // it fails while a page loads
			return
		}
		if time.Now().After(deadline) {
			b.t.Fatalf("no %s says %q in:\n%s", selector, text, eval[string](b, "document.body.innerText"))
		}
	}
}

// click uses the mouse, where a person would, once the element takes clicks.
func (b browser) click(selector string) {
	b.t.Helper()
	b.see(selector+":not(:disabled)", "")
	at := eval[[2]float64](b, `{ const e = document.querySelector(%q); e.scrollIntoView({block: "center"});
		const r = e.getBoundingClientRect(); [r.x + r.width/2, r.y + r.height/2] }`, selector)
	b.do(chromedp.MouseClickXY(at[0], at[1]))
}

func (b browser) write(selector, text string) {
	b.t.Helper()
	b.click(selector)
	b.do(chromedp.KeyEvent(text))
}

// addPasskeyDevice gives the browser a phone's fingerprint reader.
func (b browser) addPasskeyDevice() webauthn.AuthenticatorID {
	b.t.Helper()
	call(b, webauthn.Enable, webauthn.EnableParams{})
	return call(b, webauthn.AddVirtualAuthenticator, webauthn.AddVirtualAuthenticatorParams{Options: &webauthn.VirtualAuthenticatorOptions{
		Protocol: webauthn.AuthenticatorProtocolCtap2, Transport: webauthn.AuthenticatorTransportInternal,
		HasResidentKey: true, HasUserVerification: true, IsUserVerified: true, AutomaticPresenceSimulation: true,
	}}).AuthenticatorID
}
