package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// largestConfig bounds what references add to a config, however often they name the same file.
const largestConfig = 8 << 20

// value is text as written, or a reference to some.
type value struct {
	literal string
	reference
}

type reference struct {
	Secret      string `json:"$secret"`
	Flag        string `json:"$flag"`
	Match       string `json:"$match"`
	Env         string `json:"$env"`
	Sensitive   bool   `json:"$sensitive"`
	File        string `json:"$file"`
	FileFromEnv string `json:"$fileFromEnv"`
	Default     *value `json:"$default"`
}

func (v *value) UnmarshalJSON(data []byte) error {
	switch data[0] {
	case '"':
		return json.Unmarshal(data, &v.literal)
	case '[':
		return errors.New("a list stands where text or a reference belongs")
	case 'n':
		return nil
	case '{':
	default:
		v.literal = string(data)
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&v.reference); err != nil {
		return err
	}
	if sources := slices.DeleteFunc([]string{v.Secret, v.Flag, v.Env, v.File, v.FileFromEnv}, func(s string) bool { return s == "" }); len(sources) != 1 {
		return errors.New("a reference takes exactly one of $secret, $flag, $env, $file and $fileFromEnv")
	}
	return nil
}

// found is what a value comes to.
type found struct {
	text      string
	list      []string // for a flag
	literal   bool     // if it stands in the manifest
	sensitive bool
	standIn   bool       // if it only stands in for a Secret's value
	secret    *secretKey // if it came from one
}

func (f found) empty() bool { return f.text == "" && len(f.list) == 0 }

// find follows v to the first of its sources that is set. It is called again for each use of a credential.
func (v *value) find(host *Host, plugin string, operator bool) (f found, err error) {
	switch {
	case v.Secret != "" && host.StandIn != nil:
		f.text, f.sensitive, f.standIn = host.StandIn(v.Secret), true, true
	case v.Secret != "":
		f.sensitive = true
		if f.secret, err = findSecret(host, plugin, v.Secret); err == nil {
			f.text, err = decodeText(bytes.NewReader(f.secret.data()))
		}
	case v.Flag != "":
		f.list, err = flagValues(host, v.Flag, v.Match)
	case v.reference == (reference{}):
		f.text, f.literal = v.literal, true
	case !operator:
		err = operatorOnly{errors.New("only a manifest in the --plugins directory can name the host's environment or files; use $secret")}
	case v.Env != "":
		f.text, f.sensitive = host.variable(v.Env), v.Sensitive
	case v.File != "":
		f.sensitive = true
		f.text, err = readText(v.File)
	case host.Getenv(v.FileFromEnv) != "":
		f.sensitive = true
		if f.text, err = readText(strings.TrimSpace(host.variable(v.FileFromEnv))); err != nil {
			err = fmt.Errorf("%s: %w", v.FileFromEnv, err)
		}
	}
	if err == nil && f.empty() && v.Default != nil {
		return v.Default.find(host, plugin, operator)
	}
	return f, err
}

// losingVariable names the variable in v's default, if both are set and say different things.
func (v *value) losingVariable(host *Host) string {
	if v.Env == "" || v.Default == nil {
		return ""
	}
	name := v.Default.Env + v.Default.FileFromEnv
	if name == "" {
		return ""
	}
	if winner, loser := host.Getenv(v.Env), host.Getenv(name); winner == "" || loser == "" || winner == loser {
		return ""
	}
	return name
}

// origin names where a value should have come from.
func (v *value) origin() string {
	origin := v.Secret + v.Env + v.File + v.FileFromEnv
	if v.Default != nil && v.Default.origin() != "" {
		origin += " or " + v.Default.origin()
	}
	return origin
}

func flagValues(host *Host, flag, match string) ([]string, error) {
	if flag != NodesFlag && flag != DiscoveryFlag && flag != CloudConfigFlag {
		return nil, fmt.Errorf("$flag is %s, %s or %s, not %.80q", NodesFlag, DiscoveryFlag, CloudConfigFlag, flag)
	}
	pattern, err := regexp.Compile(match)
	if err != nil {
		return nil, fmt.Errorf("$match: %w", err)
	}
	return slices.DeleteFunc(slices.Clone(host.Flags[flag]), func(spec string) bool { return !pattern.MatchString(spec) }), nil
}

// variable drops the byte order mark that a Secret keeps of the file that it was made from.
func (h *Host) variable(name string) string { return strings.TrimPrefix(h.Getenv(name), "\ufeff") }

func readText(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return decodeText(file)
}

func decodeText(r io.Reader) (string, error) {
	data, err := io.ReadAll(transform.NewReader(io.LimitReader(r, Largest+1), unicode.BOMOverride(encoding.UTF8Validator)))
	if len(data) > Largest {
		err = fmt.Errorf("it is over the limit of %d MiB", Largest>>20)
	}
	return string(data), err
}

func (r *resolver) lookUp(where string, v *value) found {
	const mostSecrets = 32
	for source := v; source != nil; source = source.Default {
		if name, _, _ := strings.Cut(source.Secret, "/"); name != "" {
			r.secrets[name] = true
		}
	}
	if len(r.secrets) > mostSecrets {
		r.problem(where, "a manifest can name at most %d Secrets", mostSecrets)
		return found{}
	}
	f, err := v.find(r.host, r.plugin, r.operator)
	if err != nil {
		r.problem(where, "%w", err)
		return found{}
	}
	if loser := v.losingVariable(r.host); loser != "" {
		r.spec.Ignored = append(r.spec.Ignored, loser+" is ignored: "+v.Env+" is set too, and that one counts")
	}
	r.spec.TakenFlags = append(r.spec.TakenFlags, f.list...)
	r.spec.Configured = r.spec.Configured || (!f.empty() && !f.literal)
	return f
}

// readableValue is for a value that the plugin, or whoever reads its status, gets to see.
func (r *resolver) readableValue(where string, v *value) found {
	f := r.lookUp(where, v)
	r.size += len(f.text)
	if r.size > largestConfig {
		r.problem(where, "the manifest's references add up to more than %d MiB", largestConfig>>20)
		return found{}
	}
	if f.secret != nil {
		if err := f.secret.checkReadable(); err != nil {
			r.problem(where, "%w", err)
			return found{}
		}
		r.readable = append(r.readable, f.secret.Secret)
	}
	if f.sensitive {
		r.spec.Sensitive = append(r.spec.Sensitive, f.text)
	}
	return f
}

func isReference(object map[string]any) bool {
	for key := range object {
		if strings.HasPrefix(key, "$") {
			return true
		}
	}
	return false
}

// fill replaces the references in a config, and reports whether anything is left of tree.
func (r *resolver) fill(where string, tree any) (any, bool) {
	switch node := tree.(type) {
	case []any:
		kept := node[:0]
		for i, item := range node {
			if filled, set := r.fill(fmt.Sprintf("%s[%d]", where, i), item); set {
				kept = append(kept, filled)
			}
		}
		return kept, true
	case map[string]any:
		if isReference(node) {
			return r.fillReference(where, node)
		}
		for _, key := range slices.Sorted(maps.Keys(node)) {
			if filled, set := r.fill(where+"."+key, node[key]); set {
				node[key] = filled
			} else {
				delete(node, key)
			}
		}
	}
	return tree, true
}

func (r *resolver) fillReference(where string, object map[string]any) (any, bool) {
	var v value
	encoded, err := json.Marshal(object)
	if err == nil {
		err = v.UnmarshalJSON(encoded)
	}
	if err != nil {
		r.problem(where, "%w", plainError(err))
		return nil, false
	}
	f := r.readableValue(where, &v)
	if f.list != nil {
		return f.list, !f.empty()
	}
	return f.text, !f.empty()
}
