package main

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"

	"github.com/wirelatch/wirelatch/credentials"
)

// An api is an upstream server. It runs in a process of its own, as a real one
// does: in the client's, a direct request would wake no other process.
type api struct {
	Name   string // in apiHandlers
	Folder string
}

// apiVariable tells this program to be the api that it holds, as JSON.
const apiVariable = "WIRELATCH_BENCH_API"

var apiHandlers = map[string]func(api) http.Handler{
	"files":     func(api) http.Handler { return http.HandlerFunc(serveFile) },
	"uploads":   func(api) http.Handler { return http.HandlerFunc(storeUpload) },
	"protocols": protocolsHandler,
	"git":       gitHandler,
}

// A runningAPI is behind TLS, and answers only requests with the real token.
type runningAPI struct {
	Address   string // with a name, as iron-proxy serves no bare address
	Authority string // in PEM
}

func (a runningAPI) base() string { return "https://" + a.Address }

// startAPI runs the server until the suite ends.
func (b *bench) startAPI(ctx context.Context, a api) (running runningAPI, err error) {
	self, err := os.Executable()
	if err != nil {
		return running, err
	}
	command := exec.CommandContext(ctx, self)
	if command.Dir, err = b.tempDir(nil); err != nil {
		return running, err
	}
	description, _ := json.Marshal(a) // only strings
	command.Env = append(os.Environ(), apiVariable+"="+string(description))
	lifeline, err := command.StdinPipe()
	if err != nil {
		return running, err
	}
	output, err := command.StdoutPipe()
	if err != nil {
		return running, err
	}
	if err := command.Start(); err != nil {
		return running, err
	}
	b.atEnd(func() {
		lifeline.Close()
		_ = command.Wait() // it only tidies up
	})
	err = json.NewDecoder(output).Decode(&running)
	return running, err
}

// beAPI serves until its input ends.
func beAPI(description string) error {
	var a api
	if err := json.Unmarshal([]byte(description), &a); err != nil {
		return err
	}
	// The certificate is of the gateway's own kind, so that handshakes cost the same.
	authority, err := credentials.OpenAuthority(".")
	if err != nil {
		return err
	}
	leaf, err := authority.Leaf("localhost", tunnelAPIName)
	if err != nil {
		return err
	}
	handler := apiHandlers[a.Name](a)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.Contains(r.Header.Get("Authorization"), benchToken) {
			http.Error(w, "not the real token", http.StatusUnauthorized)
			return
		}
		handler.ServeHTTP(w, r)
	}))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{*leaf}, NextProtos: []string{"h2", "http/1.1"}}
	server.EnableHTTP2 = true
	server.StartTLS()
	address := strings.Replace(server.Listener.Addr().String(), "127.0.0.1", "localhost", 1)
	if err := json.NewEncoder(os.Stdout).Encode(runningAPI{Address: address, Authority: string(authority.CertificatePEM())}); err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}
