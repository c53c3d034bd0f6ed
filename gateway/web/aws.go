package web

import (
	"fmt"
	"html"
	"net/http"
	"strings"
)

// rejectAWS returns nil unless the request is signed for a service whose SDKs
// read errors as XML, and show nothing of any other body.
func rejectAWS(r *http.Request) func(http.ResponseWriter, *Failure) {
	authorization := r.Header.Get("Authorization")
	if !strings.HasPrefix(authorization, "AWS4-") {
		return nil
	}
	signedFor := func(service string) bool { return strings.Contains(authorization, "/"+service+"/aws4_request") }
	var document string
	switch {
	case signedFor("s3"):
		document = "%s"
	case signedFor("ec2"):
		document = "<Response><Errors>%s</Errors></Response>"
	case signedFor("route53"), signedFor("cloudfront"), strings.HasPrefix(r.Header.Get("Content-Type"), "application/x-www-form-urlencoded"):
		document = "<ErrorResponse>%s</ErrorResponse>"
	default:
		return nil
	}
	return func(w http.ResponseWriter, failure *Failure) {
		code := "AccessDenied"
		if failure.Status != http.StatusForbidden {
			code = "ServiceUnavailable"
		}
		element := "<Error><Code>" + code + "</Code><Message>" + html.EscapeString(failure.Line()) + "</Message></Error>"
		respond(w, failure.Status, "application/xml", fmt.Appendf(nil, document, element))
	}
}
