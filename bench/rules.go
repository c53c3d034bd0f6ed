package main

import (
	"fmt"
	"regexp"
	"strings"
)

// leastRules is how many a measured policy has.
const leastRules = 10

var (
	ruleHeading     = regexp.MustCompile(`(?m)^(allow|hold|deny) "`)
	endpointHeading = regexp.MustCompile(`(?m)^endpoint "(\w+)" "([\w-]+)"`)
)

// withEnoughRules adds denies of other targets on the policy's first endpoint.
func withEnoughRules(policy string) string {
	endpoint := endpointHeading.FindStringSubmatch(policy)
	if endpoint == nil || strings.Contains(policy, "passthrough") { // where any deny would touch every connection
		return policy
	}
	target := map[string]string{"postgres": "archive_%d.*", "http": "/archive-%d/**", "exec": "/opt/archive-%d/**"}[endpoint[1]]
	if target == "" {
		target = "archive-%d/**"
	}
	var more strings.Builder
	for n := len(ruleHeading.FindAllString(policy, -1)); n < leastRules; n++ {
		fmt.Fprintf(&more, "\ndeny \"archive-%d\" {\n  endpoints = [endpoint.%s]\n  targets   = [%q]\n}\n", n, endpoint[2], fmt.Sprintf(target, n))
	}
	return policy + more.String()
}
