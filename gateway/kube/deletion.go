package kube

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/wirelatch/wirelatch/gateway"
)

// maxNamed is how many objects a card names. The rest are counted.
const maxNamed = 100

// isCollection goes by the path, since a field selector can give a collection a name.
func (ch *change) isCollection() bool {
	path := strings.TrimSuffix(ch.call.Request.URL.Path, "/")
	return ch.subject.Name == "" || ch.subject.Subresource == "" && !strings.HasSuffix(path, "/"+ch.subject.Resource+"/"+ch.subject.Name)
}

// members lists what a delete of a collection would choose.
func (ch *change) members(ctx context.Context, c client) (list, error) {
	asked := ch.call.Request.URL
	return c.list(ctx, asked.Path, url.Values{"labelSelector": asked.Query()["labelSelector"], "fieldSelector": asked.Query()["fieldSelector"]})
}

// versionOf is empty for a list that is cut.
func versionOf(members list) string {
	if members.Continue != "" {
		return ""
	}
	hash := sha256.New()
	for _, member := range members.Items {
		fmt.Fprintln(hash, member.Metadata.UID)
	}
	return fmt.Sprintf("%d members#%.12x", len(members.Items), hash.Sum(nil))
}

func (ch *change) previewDelete(ctx context.Context, c client, preview *gateway.Preview) error {
	var (
		found  survey
		listed []object // the members of a collection, then what goes with them
		named  []object
	)
	lead := "It deletes the object and"
	if ch.isCollection() {
		members, err := ch.members(ctx, c)
		if err != nil {
			return err
		}
		preview.Version, lead = versionOf(members), "It deletes"
		named = found.note(ch.subject.Resource, members, nil)
		listed = named
	} else {
		state, err := ch.current(ctx, c)
		if preview.Version = state.Version; err != nil || state.Version == absent {
			preview.Summary = "The object does not exist."
			return err
		}
		named = []object{{Metadata: metadata{Name: ch.subject.Name, UID: types.UID(state.UID)}}}
	}
	listed = append(listed, ch.takenWith(ctx, c, named, &found)...)
	preview.Summary, preview.Text = describeDeleted(lead, listed, found.gaps)
	if ch.request.Orphans() {
		preview.Summary += " What it owns is left behind."
	}
	return nil
}

// takenWith returns a namespace's contents or a definition's resources, and
// whatever the garbage collector would then find to have no owner left.
func (ch *change) takenWith(ctx context.Context, c client, named []object, found *survey) (taken []object) {
	isNamespace := ch.subject.Group == "" && ch.subject.Resource == "namespaces"
	isDefinition := ch.subject.Group == "apiextensions.k8s.io" && ch.subject.Resource == "customresourcedefinitions"
	orphans := ch.request.Orphans()
	if len(named) == 0 || orphans && !isNamespace && !isDefinition {
		return nil
	}
	namespace := ch.subject.Namespace
	if isNamespace && len(named) == 1 {
		namespace = named[0].Metadata.Name
	}
	gone, names := map[types.UID]bool{}, map[string]bool{}
	for _, o := range named {
		gone[o.Metadata.UID], names[o.Metadata.Name] = true, true
	}
	owned := map[types.UID][]object{}
	take := func(o object) {
		if !gone[o.Metadata.UID] {
			gone[o.Metadata.UID], taken = true, append(taken, o)
		}
	}
	for _, o := range found.all(ctx, c, namespace) {
		if isNamespace && names[o.Metadata.Namespace] || isDefinition && names[o.resource] {
			take(o)
		}
		for _, owner := range o.Metadata.Owners {
			owned[owner.UID] = append(owned[owner.UID], o)
		}
	}
	for owners := slices.Concat(named, taken); len(owners) > 0 && !orphans; owners = owners[1:] {
		for _, o := range owned[owners[0].Metadata.UID] {
			if !gone[o.Metadata.UID] && !slices.ContainsFunc(o.Metadata.Owners, func(other owner) bool { return !gone[other.UID] }) {
				take(o)
				owners = append(owners, o)
			}
		}
	}
	return taken
}

func describeDeleted(lead string, objects []object, gaps []string) (summary, text string) {
	var lines, totals []string
	counts := map[string]int{}
	for _, o := range objects {
		if counts[o.resource]++; len(lines) < maxNamed {
			lines = append(lines, o.String())
		}
	}
	for _, resource := range slices.Sorted(maps.Keys(counts)) {
		totals = append(totals, fmt.Sprintf("%s (%d)", resource, counts[resource]))
	}
	if totals == nil {
		totals = []string{"nothing else that was found"}
	}
	summary = fmt.Sprintf("%s %.400s.", lead, strings.Join(totals, ", "))
	if len(objects) > maxNamed {
		lines = append(lines, fmt.Sprintf("The list is cut here: %d more are not shown.", len(objects)-maxNamed))
	}
	if gaps != nil {
		summary += " There may be more."
		lines = append(lines, fmt.Sprintf("Not seen in full: %.2000s.", strings.Join(gaps, ", ")))
	}
	return summary, strings.Join(lines, "\n")
}

// gapOf says why a resource was not seen.
func gapOf(resource string, err error) string {
	if hasStatus(err, http.StatusForbidden) {
		return resource + " (forbidden)"
	}
	return resource + " (no answer)"
}
