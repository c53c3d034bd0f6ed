package agentenv

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"sigs.k8s.io/yaml"
)

// PodDir is where a pod mounts the agent's files, unless [Options] name another folder.
const PodDir = "/etc/wirelatch-agent"

// A pod is given its agent's files by name.
type pod struct {
	agent string
	files map[string]string
}

func (b *builder) keepFiles(dir string) (string, error) {
	if dir = cmp.Or(dir, PodDir); !filepath.IsAbs(dir) {
		return "", fmt.Errorf("%s is not an absolute path, as one in a pod must be", dir)
	}
	b.pod = pod{b.agent, map[string]string{}}
	return dir, nil
}

type kubernetesObject[Value string | []byte] struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   struct {
		Name string `json:"name"`
	} `json:"metadata"`
	Data map[string]Value `json:"data"`
}

func manifest[Value string | []byte](kind, name string, data map[string]Value) ([]byte, error) {
	object := kubernetesObject[Value]{APIVersion: "v1", Kind: kind, Data: data}
	object.Metadata.Name = name
	return yaml.Marshal(object)
}

// kubernetes is a Secret of the variables, and a ConfigMap of the files.
func (e *Environment) kubernetes() (string, error) {
	variables := map[string][]byte{}
	for _, variable := range e.Set {
		variables[variable.Name] = []byte(variable.Value)
	}
	secret, secretErr := manifest("Secret", objectName(e.pod.agent), variables)
	files, filesErr := manifest("ConfigMap", objectName(e.pod.agent), e.pod.files)
	return fmt.Sprintf("%s---\n%s", secret, files), errors.Join(secretErr, filesErr)
}

// objectName never gives two agents one name, or one's pod would get the other's token.
func objectName(agent string) string {
	plain := strings.TrimRight(strings.ReplaceAll(strings.ToLower(agent), "_", "-"), "-")
	if plain == agent {
		return "wirelatch-" + agent
	}
	sum := sha256.Sum256([]byte(agent))
	return fmt.Sprintf("wirelatch-%s.%x", plain, sum[:4])
}
