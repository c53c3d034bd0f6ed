// Package policydiff says what a change to the configuration lets agents do. It
// reads no secret, runs nothing but git and opens no connection.
package policydiff

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/policy"
)

// A Side is one version of the configuration.
type Side struct {
	*config.Config
	texts  map[string]string            // by file
	blocks map[string]map[string]string // attributes as written, by heading

	caFiles     map[string]string // those with a relative path, by heading
	authorities map[string]digest // of each ca_file, by heading
	snapshots   map[string]digest // by endpoint
}

var errNoConfiguration = errors.New("it has no configuration")

// LoadOld is [Load], but a revision from before the first policy allows nothing.
func LoadOld(ctx context.Context, name, path string) (*Side, error) {
	side, err := Load(ctx, name, path)
	if errors.Is(err, errNoConfiguration) {
		return parse(nil, path)
	}
	return side, err
}

// Load reads a file, a folder, or path as it is in a git revision.
func Load(ctx context.Context, name, path string) (*Side, error) {
	_, missing := os.Lstat(name)
	tree, noRevision := git(ctx, "rev-parse", "--verify", "--quiet", "--end-of-options", name+"^{tree}")
	var (
		files []config.File
		err   error
		read  = readFile
	)
	switch {
	case missing == nil && noRevision == nil: // a pull request could add a folder named like its base
		return nil, fmt.Errorf("%q is both a path and a git revision; put ./ before the path, or give the commit's id", name)
	case missing == nil:
		path = name
		files, err = config.Read(name)
	case noRevision == nil:
		tree = strings.TrimSpace(tree)
		read = func(path string) (string, error) { return git(ctx, "cat-file", "blob", tree+":./"+path) }
		files, err = readTree(ctx, tree, path)
	default:
		return nil, fmt.Errorf("%q is no file, folder or git revision; in a shallow clone, fetch it first", name)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	side, err := parse(files, path)
	if err != nil {
		return nil, fmt.Errorf("%s does not load:\n%w", name, err)
	}
	side.digestFiles(read)
	return side, nil
}

// git allows no transport, so that a partial clone fetches nothing.
func git(ctx context.Context, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Env = append(os.Environ(), "GIT_ALLOW_PROTOCOL=none", "GIT_NO_LAZY_FETCH=1", "GIT_LITERAL_PATHSPECS=1")
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("git %s: %w", args[0], err)
	}
	return string(out), nil
}

func readTree(ctx context.Context, tree, root string) (files []config.File, _ error) {
	listing, err := git(ctx, "ls-tree", "-r", "-z", "-l", tree, "--", root)
	if err != nil {
		return nil, err
	}
	total := 0
	for entry := range strings.FieldsFuncSeq(listing, func(r rune) bool { return r == 0 }) {
		about, path, _ := strings.Cut(entry, "\t")
		fields, inside := strings.Fields(about), below(root, path) // mode, type, id, size
		switch {
		case inside != "." && strings.Contains("/"+inside, "/."):
			continue
		case !strings.HasPrefix(fields[0], "100"):
			return nil, fmt.Errorf("%s is a link or submodule, which might lead to rules; compare two checked-out folders instead", path)
		case inside != "." && !strings.EqualFold(filepath.Ext(path), ".hcl"):
			continue
		}
		size, _ := strconv.Atoi(fields[3]) // cat-file reports an object that is missing
		if total += size; total > config.MaxBytes {
			return nil, fmt.Errorf("%s takes the configuration past %d MiB; check that it belongs there", path, config.MaxBytes>>20)
		}
		text, err := git(ctx, "cat-file", "blob", fields[2])
		if err != nil {
			return nil, err
		}
		files = append(files, config.File{Path: path, Text: text})
	}
	if files == nil {
		return nil, fmt.Errorf("%w at %s; name the file or folder with -c", errNoConfiguration, root)
	}
	return files, nil
}

// below is path as seen from root.
func below(root, path string) string {
	root, _ = filepath.Abs(root)
	path, _ = filepath.Abs(path)
	inside, _ := filepath.Rel(root, path)
	return inside
}

func parse(files []config.File, root string) (*Side, error) {
	cfg, err := config.Parse(files)
	if err != nil {
		return nil, err
	}
	s := &Side{Config: cfg, texts: map[string]string{}, blocks: map[string]map[string]string{}, caFiles: map[string]string{}}
	for _, file := range files {
		text, body, err := config.Syntax(file)
		if err != nil {
			return nil, err
		}
		s.texts[file.Path] = text
		for _, block := range body.Blocks {
			heading, attributes := block.Type, map[string]string{}
			for _, label := range block.Labels {
				heading += " " + strconv.Quote(label)
			}
			for name, attribute := range block.Body.Attributes {
				attributes[name] = s.source(attribute.Expr.Range())
			}
			for _, inner := range block.Body.Blocks {
				attributes[inner.Type] = s.source(inner.Range())
			}
			if attribute := block.Body.Attributes["ca_file"]; attribute != nil {
				s.noteAuthority(heading, file.Path, attribute.Expr)
			}
			if folder := filepath.Dir(below(root, file.Path)); folder != "." {
				attributes["(folder)"] = folder // relative paths start there
			}
			s.blocks[heading] = attributes
		}
	}
	return s, nil
}

func (s *Side) source(at hcl.Range) string {
	return s.texts[at.Filename][at.Start.Byte:at.End.Byte]
}

func (s *Side) version() policy.Version {
	source := func(expr hcl.Expression) string { return s.source(expr.Range()) }
	return policy.Version{Set: s.Policy, Agents: slices.Collect(maps.Keys(s.Agents)), Source: source}
}
