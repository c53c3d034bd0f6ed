package audit

import (
	"encoding/hex"
	"strings"
)

// TraceParentLength is that of a W3C traceparent of version 00.
const TraceParentLength = len("00--") + 32 + 16 + len("-01")

// ParseTraceParent reads a W3C traceparent of version 00.
func ParseTraceParent(text string) (trace [16]byte, span [8]byte, ok bool) {
	if len(text) != TraceParentLength || !strings.HasPrefix(text, "00-") || text[35] != '-' || text[52] != '-' || strings.ToLower(text) != text {
		return trace, span, false
	}
	raw, err := hex.DecodeString(text[3:35] + text[36:52] + text[53:])
	if err != nil {
		return trace, span, false
	}
	trace, span = [16]byte(raw), [8]byte(raw[16:])
	return trace, span, trace != [16]byte{} && span != [8]byte{}
}
