package config

import (
	"github.com/wirelatch/wirelatch/parsers/argv"
	"github.com/wirelatch/wirelatch/parsers/files"
	"github.com/wirelatch/wirelatch/policy"
)

// Files is what an endpoint of kind "files" adds.
type Files struct {
	// Root is absolute. It is empty if the endpoint has a backend, which knows its own.
	Root string

	// ReadOnly is a ceiling that the machine with the files keeps, whatever the rules say.
	ReadOnly bool

	// OnAgent marks a root on the agent's own machine, where writes are judged but never carried out.
	OnAgent bool
}

func decodeFiles(b *block, e *Endpoint) {
	e.Vocabularies = []*policy.Vocabulary{files.Vocabulary, argv.GitVocabulary}
	e.Files = &Files{Root: b.folder("root"), ReadOnly: b.flag("read_only"), OnAgent: b.flag("on_agent")}
	if !b.backend(e, "root", "read_only", "on_agent") {
		b.require("root", `"~/projects", or backend = "NAME"`)
	}
}

// backend reads which machine carries out an endpoint's actions, and reports
// whether that is another one. If so, the attributes named are its to set.
func (b *block) backend(e *Endpoint, its ...string) bool {
	if e.Backend = b.text("backend", ""); e.Backend == "" {
		return false
	}
	if err := CheckBackendName(e.Backend); err != nil {
		b.fail(b.at("backend"), "%v", err)
	}
	for _, name := range its {
		if b.has(name) {
			b.fail(b.at(name), "backend %q sets %s in its own configuration; remove it here", e.Backend, name)
		}
	}
	return true
}

// folder is [block.path] for a place that agents are meant to reach, which is
// not among [Config.OwnFiles].
func (b *block) folder(name string) string {
	named := b.config.named
	path := b.path(name, "")
	b.config.named = named
	return path
}
