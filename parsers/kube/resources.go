package kube

import (
	"slices"
	"strings"
	"sync"
)

// A resource is a collection of the API, as a URL names it.
type resource struct{ group, name string }

var (
	pods        = resource{"", "pods"}
	nodes       = resource{"", "nodes"}
	namespaces  = resource{"", "namespaces"}
	bindings    = resource{"", "bindings"}
	secrets     = resource{"", "secrets"}
	definitions = resource{"apiextensions.k8s.io", "customresourcedefinitions"}
)

// traits are what a URL does not say about its resource. The zero value is
// right for one that is not built in.
type traits struct {
	builtIn      bool
	clusterWide  bool
	createdByPut bool
}

var builtInGroups = []struct{ group, namespaced, clusterWide, createdByPut string }{
	{"", "bindings configmaps endpoints events limitranges persistentvolumeclaims pods podtemplates replicationcontrollers resourcequotas secrets serviceaccounts services",
		"componentstatuses namespaces nodes persistentvolumes", "endpoints events limitranges services"},
	{"admissionregistration.k8s.io", "", "mutatingadmissionpolicies mutatingadmissionpolicybindings mutatingwebhookconfigurations validatingadmissionpolicies validatingadmissionpolicybindings validatingwebhookconfigurations", ""},
	{"apiextensions.k8s.io", "", "customresourcedefinitions", ""},
	{"apiregistration.k8s.io", "", "apiservices", ""},
	{"apps", "controllerrevisions daemonsets deployments replicasets statefulsets", "", ""},
	{"autoscaling", "horizontalpodautoscalers", "", ""},
	{"batch", "cronjobs jobs", "", ""},
	{"certificates.k8s.io", "", "certificatesigningrequests clustertrustbundles", ""},
	{"coordination.k8s.io", "leases", "", "leases"},
	{"discovery.k8s.io", "endpointslices", "", ""},
	{"events.k8s.io", "events", "", "events"},
	{"flowcontrol.apiserver.k8s.io", "", "flowschemas prioritylevelconfigurations", ""},
	{"metrics.k8s.io", "pods", "nodes", ""},
	{"networking.k8s.io", "ingresses networkpolicies", "ingressclasses ipaddresses servicecidrs", ""},
	{"node.k8s.io", "", "runtimeclasses", "runtimeclasses"},
	{"policy", "poddisruptionbudgets", "", ""},
	{"rbac.authorization.k8s.io", "rolebindings roles", "clusterrolebindings clusterroles", "clusterrolebindings clusterroles rolebindings roles"},
	{"resource.k8s.io", "resourceclaims resourceclaimtemplates", "deviceclasses resourceslices", ""},
	{"scheduling.k8s.io", "", "priorityclasses", ""},
	{"storage.k8s.io", "csistoragecapacities", "csidrivers csinodes storageclasses volumeattachments volumeattributesclasses", ""},
}

var builtIns = sync.OnceValue(func() map[resource]traits {
	table := map[resource]traits{}
	for _, row := range builtInGroups {
		clusterWide, createdByPut := strings.Fields(row.clusterWide), strings.Fields(row.createdByPut)
		for _, name := range append(strings.Fields(row.namespaced), clusterWide...) {
			table[resource{row.group, name}] = traits{true, slices.Contains(clusterWide, name), slices.Contains(createdByPut, name)}
		}
	}
	return table
})

func (r resource) traits() traits { return builtIns()[r] }

// traitsByName finds a built-in resource in whichever group it is.
func traitsByName(name string) traits {
	for _, row := range builtInGroups {
		if found := (resource{row.group, name}).traits(); found.builtIn {
			return found
		}
	}
	return traits{}
}

// isSelfReview reports whether creating the resource only asks who the caller
// is, or what it may do.
func (r resource) isSelfReview() bool {
	return r == resource{"authentication.k8s.io", "selfsubjectreviews"} ||
		r == resource{"authorization.k8s.io", "selfsubjectaccessreviews"} ||
		r == resource{"authorization.k8s.io", "selfsubjectrulesreviews"}
}

// yieldsCredential reports whether a resource or subresource of this name hands
// out a login: a Secret, a service account's token, or a signed certificate.
func yieldsCredential(name string) bool {
	return name == "secrets" || name == "token" || name == "approval"
}

var shortNames = map[string]string{
	"cm": "configmaps", "crd": "customresourcedefinitions", "crds": "customresourcedefinitions", "deploy": "deployments",
	"ds": "daemonsets", "hpa": "horizontalpodautoscalers", "ing": "ingresses", "netpol": "networkpolicies", "ns": "namespaces",
	"pdb": "poddisruptionbudgets", "po": "pods", "pv": "persistentvolumes", "pvc": "persistentvolumeclaims",
	"rs": "replicasets", "sa": "serviceaccounts", "sts": "statefulsets", "svc": "services",
}

// urlName turns a name that kubectl accepts into the one that URLs have.
func urlName(name string) string {
	name, _, _ = strings.Cut(strings.ToLower(name), ".")
	for _, plural := range []string{name, shortNames[name], name + "s", name + "es", strings.TrimSuffix(name, "y") + "ies"} {
		if traitsByName(plural).builtIn {
			return plural
		}
	}
	return name
}
