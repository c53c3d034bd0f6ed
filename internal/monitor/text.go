package monitor

import (
	"fmt"
	"io"
	"strconv"
	"strings"
)

const textFormat = "text/plain; version=0.0.4; charset=utf-8"

// A page is metrics in Prometheus's text format. A write fails only once the
// scraper has gone, so none is checked.
type page struct{ io.Writer }

// A family is one metric. Add all its samples before beginning the next.
type family struct {
	page
	name   string
	labels []string
}

func (p page) begin(kind, name, help string, labels []string) family {
	fmt.Fprintf(p, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, kind)
	return family{p, name, labels}
}

func (p page) gauge(name, help string, labels ...string) family {
	return p.begin("gauge", name, help, labels)
}

func (p page) counter(name, help string, labels ...string) family {
	return p.begin("counter", name, help, labels)
}

// part is a histogram's buckets, sum or count.
func (f family) part(suffix string, labels ...string) family {
	return family{f.page, f.name + suffix, append(labels, f.labels...)}
}

// add takes a value for each of the family's labels.
func (f family) add(value float64, labels ...string) {
	pairs := make([]string, len(labels))
	for i, label := range labels {
		for _, escape := range [][2]string{{`\`, `\\`}, {`"`, `\"`}, {"\n", `\n`}} {
			label = strings.ReplaceAll(label, escape[0], escape[1])
		}
		pairs[i] = f.labels[i] + `="` + label + `"`
	}
	if len(pairs) == 0 {
		fmt.Fprintln(f, f.name, number(value))
	} else {
		fmt.Fprintf(f, "%s{%s} %s\n", f.name, strings.Join(pairs, ","), number(value))
	}
}

func number(value float64) string { return strconv.FormatFloat(value, 'f', -1, 64) }

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
