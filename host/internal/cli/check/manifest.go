package check

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/client-go/rest"

	"github.com/motley/motley/host/internal/egress"
	"github.com/motley/motley/host/internal/manifest"
	"github.com/motley/motley/host/internal/source"
	"github.com/motley/motley/host/internal/text"
)

// The sources that a manifest can be meant for.
const (
	ConfigMap = "configmap"
	Directory = "directory"
)

const standIn = "a-stand-in-for-a-secret"

// reading is what serve would make of the files from one source.
type reading struct {
	source.Candidate
	inConfigMap bool
	// variables and secrets hold what the manifest names.
	variables, secrets map[string]bool
}

// read goes through serve's own code. With standIns, every Secret is taken to exist and to have opted in.
func (c *checker) read(files source.Files, inConfigMap, standIns bool) (reading, error) {
	r := reading{inConfigMap: inConfigMap, variables: map[string]bool{}, secrets: map[string]bool{}}
	opts := c.Sources
	if standIns || !c.Online {
		opts.Host.Cluster = &rest.Config{Host: "https://kubernetes.invalid"}
	}
	if standIns {
		files.Reads = func(name string) { r.variables[name] = true }
		opts.Host.StandIn = func(reference string) string {
			r.secrets[reference] = true
			return standIn
		}
	}
	var err error
	r.Candidate, err = source.Preview(opts, files, inConfigMap)
	return r, err
}

// readManifest returns the revision that serve would try, and reports whether its module can be started.
func (c *checker) readManifest(files source.Files) (_ source.Candidate, ok bool, err error) {
	fromDirectory, err := c.read(files, false, true)
	if err != nil {
		return source.Candidate{}, false, err
	}
	fromConfigMap, refusal := c.read(files, true, true)
	fromConfigMap.Err = cmp.Or(refusal, fromConfigMap.Err)

	// A manifest that names a Secret is what `push` delivers, unless it also asks for what only the operator has.
	meantForConfigMap := len(fromDirectory.secrets) > 0 && !errors.Is(fromConfigMap.Err, manifest.ErrOperatorOnly)
	named := fromDirectory
	if c.Source == ConfigMap || (c.Source == "" && meantForConfigMap) {
		named = fromConfigMap
	}
	if (named.Withdrawn || named.Pulling) && files.ModuleFile == "" {
		return source.Candidate{}, false, fmt.Errorf("%s is a manifest: name the module, and its manifest is checked with it", files.ManifestPath)
	}
	chosen, hasSecrets := named, c.Online || c.Sources.Host.Secret != nil
	if named.Err == nil && hasSecrets {
		if chosen, err = c.read(files, named.inConfigMap, false); err != nil {
			return source.Candidate{}, false, err
		}
	}
	c.spec = chosen.Spec
	c.usesStandIns, c.masker = slices.Contains(c.spec.Sensitive, standIn), text.Masker(c.spec.Sensitive)
	if chosen.Err != nil {
		c.failManifest(chosen, fromDirectory.Err == nil && named.Err != nil)
		return chosen.Candidate, false, nil
	}

	if c.usesStandIns {
		opts := c.Sources
		opts.Host.StandIn = func(string) string { return "" }
		bare, _ := source.Preview(opts, files, chosen.inConfigMap) // Only its config counts.
		c.bareConfig = bare.Spec.Settings.Config
	}
	c.pass("manifest", "%s, from %s", c.originOf(chosen.Candidate, files), chosen.sourceName())
	if !chosen.inConfigMap && fromConfigMap.Err != nil {
		first, _, _ := strings.Cut(fromConfigMap.Err.Error(), "\n")
		c.show("manifest", "in a ConfigMap it would be refused: %s", strings.TrimPrefix(first, "the manifest in ConfigMap "+source.ConfigMapName(c.name)+": "))
	}
	for _, cause := range c.spec.Ignored {
		c.warn("manifest", "Remove one of the two.", "%s", cause)
	}
	c.showAccess(named, hasSecrets)
	return chosen.Candidate, true, nil
}

func (r reading) sourceName() string {
	if r.inConfigMap {
		return "a ConfigMap"
	}
	return "the --plugins directory"
}

func (c *checker) originOf(r source.Candidate, files source.Files) string {
	switch file := r.ManifestFile(); {
	case file == nil:
		return "none, so the defaults and no network"
	case file.Bundled():
		return "that of the bundled plugin " + c.name
	default:
		return cmp.Or(files.ManifestPath, file.Origin)
	}
}

func (c *checker) failManifest(r reading, directoryTakesIt bool) {
	fix := "Correct it, or pass --manifest with one that is made for this machine."
	if directoryTakesIt {
		fix = "Correct it, or pass serve's --allow-url or --allow-override here too. If it is meant for the --plugins directory, pass --source directory."
	}
	for problem := range strings.SplitSeq(r.Err.Error(), "\n") {
		c.fail("manifest", fix, "%s", problem)
	}
}

func (c *checker) showAccess(named reading, hasSecrets bool) {
	var reads []string
	for _, name := range slices.Sorted(maps.Keys(named.variables)) {
		reads = append(reads, "$"+name)
	}
	for _, reference := range slices.Sorted(maps.Keys(named.secrets)) {
		reads = append(reads, "the Secret "+reference)
	}
	if len(reads) > 0 {
		c.show("reads", "%s", strings.Join(reads, ", "))
	}
	if len(named.secrets) > 0 && !hasSecrets {
		c.show("reads", "each Secret is taken to exist and to have opted in; pass --secrets FILE or --online to check that too")
	}
	for _, grant := range c.spec.Grants {
		c.show("grant", "%s", describeGrant(grant))
	}
}

func describeGrant(g egress.Grant) string {
	described := g.Describe()
	where := described.Destination
	if len(g.Paths) > 0 {
		where += " (only " + strings.Join(g.Paths, " ") + ")"
	}
	return fmt.Sprintf("%s: %s %s, with %s", cmp.Or(g.Name, "unnamed"), strings.Join(g.Methods, ", "), where, described.Credential)
}
