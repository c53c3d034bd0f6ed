package demo

import (
	"crypto/subtle"
	"fmt"
	"net/http"
	"sync/atomic"
)

// billingAPI answers only to the real token, so that a reply shows the swap took place.
func billingAPI(token string) http.Handler {
	var refunded atomic.Bool
	invoice := func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"invoice": 2, "total": "24.50", "refunded": %t}`+"\n", refunded.Load())
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /invoices/2", invoice)
	mux.HandleFunc("POST /invoices/2/refund", func(w http.ResponseWriter, r *http.Request) {
		refunded.Store(true)
		invoice(w, r)
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+token)) != 1 {
			http.Error(w, "the billing API wants its real token", http.StatusUnauthorized)
			return
		}
		mux.ServeHTTP(w, r)
	})
}
