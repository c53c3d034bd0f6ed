package kube

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	maxListed    = 500 // objects of one resource
	maxResources = 400
	listsAtOnce  = 4

	acceptMetadata = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"
)

// An object is no more of one than a card needs.
type object struct {
	Metadata metadata `json:"metadata"`
	resource string   // as in deployments.apps
}

type metadata struct {
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	UID       types.UID `json:"uid"`
	Owners    []owner   `json:"ownerReferences"`
}

type owner struct {
	UID types.UID `json:"uid"`
}

func (o object) String() string {
	name := strings.TrimPrefix(o.Metadata.Namespace+"/"+o.Metadata.Name, "/")
	if quoted := strconv.Quote(name); len(quoted) != len(name)+2 { // some kinds allow any name
		name = quoted
	}
	return fmt.Sprintf("%s %.400s", o.resource, name)
}

type list struct {
	meta.ListMeta `json:"metadata"`
	Items         []object `json:"items"`
}

func (c client) list(ctx context.Context, path string, query url.Values) (list, error) {
	query.Set("limit", strconv.Itoa(maxListed))
	return get[list](ctx, c, url.URL{Path: path, RawQuery: query.Encode()}, acceptMetadata)
}

// A survey lists objects, and remembers which resources it has not seen in full.
type survey struct{ gaps []string }

func (s *survey) note(resource string, listed list, err error) []object {
	if err != nil {
		s.gaps = append(s.gaps, gapOf(resource, err))
	} else if listed.Continue != "" {
		s.gaps = append(s.gaps, fmt.Sprintf("%s (over %d)", resource, maxListed))
	}
	for i := range listed.Items {
		listed.Items[i].resource = resource
	}
	return listed.Items
}

// all lists every object that can be deleted in a namespace, or for "" in the cluster.
func (s *survey) all(ctx context.Context, c client, namespace string) (objects []object) {
	resources := s.resources(ctx, c, namespace)
	if len(resources) > maxResources {
		s.gaps = append(s.gaps, fmt.Sprintf("%d further resources", len(resources)-maxResources))
		resources = resources[:maxResources]
	}
	lists, errs := fetchEach(resources, func(r collection) (list, error) { return c.list(ctx, r.path, url.Values{}) })
	for i, r := range resources {
		objects = append(objects, s.note(r.name, lists[i], errs[i])...)
	}
	return objects
}

type collection struct{ name, path string }

func (s *survey) resources(ctx context.Context, c client, namespace string) (found []collection) {
	roots := []collection{{"", "/api/v1"}}
	groups, err := get[meta.APIGroupList](ctx, c, url.URL{Path: "/apis"}, acceptJSON)
	s.note("API groups", list{}, err)
	for _, group := range groups.Groups {
		roots = append(roots, collection{"." + group.Name, "/apis/" + group.PreferredVersion.GroupVersion})
	}
	lists, errs := fetchEach(roots, func(root collection) (meta.APIResourceList, error) {
		return get[meta.APIResourceList](ctx, c, url.URL{Path: root.path}, acceptJSON)
	})
	for i, root := range roots {
		if s.note(root.path, list{}, errs[i]); namespace != "" {
			root.path += "/namespaces/" + namespace
		}
		for _, r := range lists[i].APIResources {
			if slices.Contains(r.Verbs, "list") && slices.Contains(r.Verbs, "delete") && r.Name != "events" && (r.Namespaced || namespace == "") {
				found = append(found, collection{r.Name + root.name, root.path + "/" + r.Name})
			}
		}
	}
	return found
}

func fetchEach[T any](collections []collection, fetch func(collection) (T, error)) ([]T, []error) {
	results, errs := make([]T, len(collections)), make([]error, len(collections))
	var fetching sync.WaitGroup
	turns := make(chan struct{}, listsAtOnce)
	for i, c := range collections {
		turns <- struct{}{}
		fetching.Go(func() {
			defer func() { <-turns }()
			results[i], errs[i] = fetch(c)
		})
	}
	fetching.Wait()
	return results, errs
}
