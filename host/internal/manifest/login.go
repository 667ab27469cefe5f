package manifest

import (
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/motley/motley/host/internal/egress"
)

const mostLoginFields = 16

// loginCredential trades a password for tokens that go into headers.
type loginCredential struct {
	URL      *value                 `json:"url"`
	Basic    *basicCredential       `json:"basic"`
	Form     map[string]value       `json:"form"`
	JSON     map[string]value       `json:"json"`
	Headers  map[string]tokenHeader `json:"headers"`
	Lifetime string                 `json:"lifetime"`
}

type tokenHeader struct {
	Field  string `json:"field"`
	Header string `json:"header"`
	Prefix string `json:"prefix"`
}

func (c *loginCredential) resolve(r *resolver, where string, out *egress.Grant) bool {
	where += ".login"
	fields := len(c.Form) + len(c.JSON)
	if c.URL == nil || (c.Basic == nil && fields == 0) || (c.Form != nil && c.JSON != nil) || fields > mostLoginFields {
		r.problem(where, "it takes a url, and the password in basic, or in either form or json, which have at most %d fields", mostLoginFields)
		return false
	}
	names := slices.Sorted(maps.Keys(c.Headers))
	if !r.checkHeaders(where+".headers", names, func(name string) string { return c.Headers[name].Prefix }) {
		return false
	}
	fixed := egress.PasswordLogin{Lifetime: r.duration(where+".lifetime", c.Lifetime, 30*time.Minute, time.Second, 24*time.Hour)}
	if c.Lifetime == "" {
		fixed.Lifetime = 0
	}
	for _, name := range names {
		h := c.Headers[name]
		if h.Field != "" && h.Header != "" {
			r.problem(where+".headers."+name, "a token comes from a field or a header, not both")
		}
		fixed.Headers = append(fixed.Headers, egress.TokenHeader{Name: name, Prefix: h.Prefix, FromField: h.Field, FromHeader: h.Header})
	}
	login := &egress.Login{Description: egress.Description{Credential: "a login by password"}}
	return r.login(where, out, login, func(x *reading) egress.Method { return c.read(x, fixed) })
}

func (c *loginCredential) read(x *reading, login egress.PasswordLogin) egress.Method {
	if c.Basic != nil {
		login.Username = strings.TrimSpace(x.secret("basic.username", &c.Basic.Username))
		login.Password = x.secret("basic.password", &c.Basic.Password)
	}
	login.Form, login.JSON = readFields(x, "form", c.Form), readFields(x, "json", c.JSON)
	login.URL = x.logsInAt("url", x.shown("url", c.URL))
	if x.err != nil || x.operator || len(c.Form)+len(c.JSON) == 0 {
		return login
	}
	// Below a prefix, a manifest could post the Secret as a new server's name, and have its plugin read that.
	for _, secret := range x.secrets {
		if !listsExactly(secret, x.loginURL) {
			x.fail("the Secret %s goes into a request's body only at a URL that it names in full: add %s to its annotation %s", secret.Name, x.loginURL, urlsAnnotation)
		}
	}
	return login
}

func listsExactly(secret *corev1.Secret, u *url.URL) bool {
	return slices.ContainsFunc(annotationList(secret, urlsAnnotation), func(written string) bool {
		listed, err := egress.ParsePrefix(written)
		return err == nil && egress.Below(u, listed) && egress.Below(listed, u)
	})
}

func readFields(x *reading, key string, written map[string]value) map[string]string {
	fields := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(written)) {
		v := written[name]
		fields[name] = x.secret(key+"."+name, &v)
		if v.reference != (reference{}) {
			x.hidden = append(x.hidden, fields[name])
		}
	}
	return fields
}

func (c *loginCredential) describe() egress.Description {
	var p phrases
	p.add("at", c.URL, (*value).showURL)
	if c.Basic != nil {
		p = append(p, c.Basic.describe().Credential)
	}
	addFields := func(kind string, fields map[string]value) {
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			v := fields[name]
			p.add(kind+" field "+name+" from", &v, (*value).describe)
		}
	}
	addFields("form", c.Form)
	addFields("JSON", c.JSON)
	for _, name := range slices.Sorted(maps.Keys(c.Headers)) {
		h, source := c.Headers[name], "body"
		if h.Field != "" {
			source = "field " + h.Field
		} else if h.Header != "" {
			source = "header " + h.Header
		}
		p = append(p, "the header "+name+" from the reply's "+source+describePrefix(h.Prefix))
	}
	if c.Lifetime != "" {
		p = append(p, "valid for "+c.Lifetime)
	}
	return egress.Description{Credential: p.after("a login")}
}
