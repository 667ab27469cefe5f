package manifest

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/motley/motley/host/internal/egress"
)

func (g grant) String() string {
	where := cmp.Or(g.ownDestination(), "no URL")
	switch {
	case g.URL != nil:
		where = g.URL.showURL()
	case len(g.URLs) > 0:
		var all []string
		for _, address := range g.URLs {
			all = append(all, address.showURL())
		}
		where = strings.Join(all, " or ")
	}
	parts := []string{fmt.Sprintf("%s: %s %s", cmp.Or(g.Name, "unnamed"), strings.Join(g.Methods, ", "), where)}
	add := func(applies bool, format string, args ...any) {
		if applies {
			parts = append(parts, fmt.Sprintf(format, args...))
		}
	}
	add(len(g.Paths) > 0, "only %s", strings.Join(g.Paths, " "))
	for _, c := range g.credentials() {
		parts = append(parts, "with "+c.describe().Credential)
	}
	if g.ClientCertificate != nil {
		parts = append(parts, "with "+g.ClientCertificate.describe().Credential)
	}
	if g.ServerName != nil {
		parts = append(parts, "expecting the server name "+g.ServerName.show())
	}
	add(g.CABundle != nil, "trusting the certificates in %s", g.CABundle.describe())
	add(g.Budget.PerHour > 0, "at most %d an hour and %d at once", g.Budget.PerHour, burst(g.Budget))
	add(g.Budget.ReservePercent > 0, "leaving %d%% of the rate limit", g.Budget.ReservePercent)
	add(g.StopOnUnauthorized, "stopping at a 401")
	return strings.Join(parts, ", ")
}

// describe says where a value comes from, and never what it is.
func (v *value) describe() string {
	var origins []string
	for ; v != nil; v = v.Default {
		switch {
		case v.Secret != "":
			origins = append(origins, "the Secret "+v.Secret)
		case v.reference == (reference{}):
			origins = append(origins, "the manifest")
		default:
			origins = append(origins, v.Flag+v.Env+v.File+v.FileFromEnv)
		}
	}
	return strings.Join(origins, " or ")
}

// show is for a value that is no secret: text as it is written, or else where it comes from.
func (v *value) show() string {
	if v.reference == (reference{}) {
		return v.literal
	}
	return "in " + v.describe()
}

func (v *value) showURL() string {
	if v.literal == "" {
		return "the URL in " + v.describe()
	}
	var all []string
	for _, address := range splitList(v.literal) {
		parsed, err := egress.ParsePrefix(address)
		if err != nil {
			return "a URL that is not valid" // It may hold a password.
		}
		all = append(all, parsed.String())
	}
	return strings.Join(all, " or ")
}

// phrases builds the description of a credential with optional keys.
type phrases []string

// add puts the words before a value that is written.
func (p *phrases) add(words string, v *value, say func(*value) string) {
	if v != nil {
		*p = append(*p, words+" "+say(v))
	}
}

func (p phrases) after(lead string) string {
	if len(p) == 0 {
		return lead
	}
	return lead + " (" + strings.Join(p, "; ") + ")"
}
