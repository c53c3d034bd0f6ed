package kube

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"unicode/utf8"

	admissionregistration "k8s.io/api/admissionregistration/v1"
	apps "k8s.io/api/apps/v1"
	authentication "k8s.io/api/authentication/v1"
	authorization "k8s.io/api/authorization/v1"
	autoscaling1 "k8s.io/api/autoscaling/v1"
	autoscaling2 "k8s.io/api/autoscaling/v2"
	batch "k8s.io/api/batch/v1"
	certificates "k8s.io/api/certificates/v1"
	coordination "k8s.io/api/coordination/v1"
	core "k8s.io/api/core/v1"
	networking "k8s.io/api/networking/v1"
	disruption "k8s.io/api/policy/v1"
	rbac "k8s.io/api/rbac/v1"
	scheduling "k8s.io/api/scheduling/v1"
	storage "k8s.io/api/storage/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

const protobufPrefix = "k8s\x00"

// maxProtobufParts bounds memory: two bytes can stand for a struct of hundreds.
const maxProtobufParts = 50_000

// scheme has the stable groups that kubectl and Helm write. Every other one
// would add to the time to build and to start, for objects that can be sent as JSON.
var scheme = sync.OnceValues(func() (*runtime.Scheme, error) {
	scheme := runtime.NewScheme()
	groups := runtime.NewSchemeBuilder(
		admissionregistration.AddToScheme, apps.AddToScheme, authentication.AddToScheme, authorization.AddToScheme,
		autoscaling1.AddToScheme, autoscaling2.AddToScheme, batch.AddToScheme, certificates.AddToScheme,
		coordination.AddToScheme, core.AddToScheme, disruption.AddToScheme, networking.AddToScheme,
		rbac.AddToScheme, scheduling.AddToScheme, storage.AddToScheme,
	)
	return scheme, groups.AddToScheme(scheme)
})

type message interface {
	runtime.Object
	Unmarshal([]byte) error
}

func (b *body) convertProtobuf(raw []byte) error {
	invalid := errors.New("its body is not a valid Kubernetes protobuf message")
	var envelope runtime.Unknown
	if raw, ok := bytes.CutPrefix(raw, []byte(protobufPrefix)); !ok || envelope.Unmarshal(raw) != nil {
		return invalid
	}
	if countParts(envelope.Raw, maxProtobufParts) > maxProtobufParts {
		return fmt.Errorf("its protobuf body has more than %d parts; send it as JSON", maxProtobufParts)
	}
	known, err := scheme()
	if err != nil {
		return err
	}
	kind := envelope.GroupVersionKind()
	typed, _ := known.New(kind)
	object, ok := typed.(message)
	switch {
	case kind.Kind == "DeleteOptions":
		object = &meta.DeleteOptions{}
	case !ok:
		object = &meta.PartialObjectMetadata{} // every object starts the same way
		b.opaque = errors.New("the gateway cannot read this kind of object as protobuf; send it as JSON")
	}
	if object.Unmarshal(envelope.Raw) != nil {
		return invalid
	}
	if named, ok := object.(meta.Object); ok && !utf8.ValidString(named.GetName()) {
		return errors.New("its name is not UTF-8") // and as JSON it would be another name
	}
	object.GetObjectKind().SetGroupVersionKind(kind)
	if b.json, err = json.Marshal(object); err != nil {
		return invalid
	}
	return nil
}

// countParts counts, up to just past most, all that could be a nested message.
// It must go on wherever the generated decoders would, so it is laxer than protowire.
func countParts(data []byte, most int) (count int) {
	for len(data) > 0 && count <= most {
		var tag, length uint64
		switch tag, data = cutVarint(data); tag & 7 {
		case 0:
			_, data = cutVarint(data)
		case 1:
			data = data[min(8, len(data)):]
		case 5:
			data = data[min(4, len(data)):]
		case 2:
			if length, data = cutVarint(data); length > uint64(len(data)) {
				return count
			}
			count += 1 + countParts(data[:length], most-count-1)
			data = data[length:]
		case 6, 7:
			return count
		}
	}
	return count
}

func cutVarint(data []byte) (value uint64, rest []byte) {
	for i, b := range data {
		if value |= uint64(b&0x7f) << (7 * i); b < 0x80 {
			return value, data[i+1:]
		}
	}
	return value, nil
}
