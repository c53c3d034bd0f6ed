package kube

import (
	"encoding/json"
	"errors"
	"net/http"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wirelatch/wirelatch/gateway/web"
	"github.com/wirelatch/wirelatch/parsers/kube"
)

// writeStatus answers in JSON, which clients read whatever they asked for.
func writeStatus(w http.ResponseWriter, failure *web.Failure) {
	var status meta.Status
	switch {
	case failure.Refusal != nil && errors.Is(failure.Refusal.Problem, kube.ErrEncoding):
		status.Code, status.Reason = http.StatusUnsupportedMediaType, meta.StatusReasonUnsupportedMediaType
	case failure.Status == http.StatusForbidden:
		status.Code, status.Reason = http.StatusForbidden, meta.StatusReasonForbidden
	default:
		status.Code, status.Reason = http.StatusServiceUnavailable, meta.StatusReasonServiceUnavailable
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(int(status.Code))
	_, _ = w.Write(encodeStatus(status.Code, status.Reason, failure.Line())) // there is nobody else to tell
}

func encodeStatus(code int32, reason meta.StatusReason, message string) []byte {
	text, _ := json.Marshal(meta.Status{ // of strings and numbers, so it cannot fail
		TypeMeta: meta.TypeMeta{APIVersion: "v1", Kind: "Status"},
		Status:   meta.StatusFailure, Message: message, Code: code, Reason: reason,
	})
	return append(text, '\n')
}
