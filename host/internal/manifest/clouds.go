package manifest

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	goyaml "go.yaml.in/yaml/v2"

	"github.com/motley/motley/host/internal/egress"
)

// openstackCloud is an entry of a clouds.yaml. gophercloud's readers do not serve here: they read the process's
// environment and files whoever wrote the manifest, and know no OS_USER_DOMAIN_NAME, which every openrc sets.
type openstackCloud struct {
	Auth         egress.Keystone `yaml:"auth"`
	AuthType     string          `yaml:"auth_type"`
	Region       string          `yaml:"region_name"`
	Regions      []cloudRegion   `yaml:"regions"`
	Interface    string          `yaml:"interface"`
	EndpointType string          `yaml:"endpoint_type"`
	CACert       string          `yaml:"cacert"`
	Cert         string          `yaml:"cert"`
	Key          string          `yaml:"key"`
}

// cloudRegion is written as a name, or as a mapping with one.
type cloudRegion struct{ Name string }

func (r *cloudRegion) UnmarshalYAML(decode func(any) error) error {
	if decode(&r.Name) == nil {
		return nil
	}
	type mapping cloudRegion
	return decode((*mapping)(r))
}

// region follows OpenStack's own client, which takes the first of several.
func (c *openstackCloud) region() string {
	if c.Region == "" && len(c.Regions) > 0 {
		return c.Regions[0].Name
	}
	return c.Region
}

// fields returns each by the variable that sets it.
func (c *openstackCloud) fields() map[string]*string {
	a := &c.Auth
	return map[string]*string{
		"OS_AUTH_URL": &a.AuthURL, "OS_USERNAME": &a.Username, "OS_USER_ID": &a.UserID, "OS_PASSWORD": &a.Password,
		"OS_USER_DOMAIN_NAME": &a.UserDomainName, "OS_USER_DOMAIN_ID": &a.UserDomainID,
		"OS_APPLICATION_CREDENTIAL_ID": &a.ApplicationCredentialID, "OS_APPLICATION_CREDENTIAL_NAME": &a.ApplicationCredentialName,
		"OS_APPLICATION_CREDENTIAL_SECRET": &a.ApplicationCredentialSecret,
		"OS_PROJECT_NAME":                  &a.ProjectName, "OS_PROJECT_ID": &a.ProjectID, "OS_TENANT_NAME": &a.TenantName, "OS_TENANT_ID": &a.TenantID,
		"OS_PROJECT_DOMAIN_NAME": &a.ProjectDomainName, "OS_PROJECT_DOMAIN_ID": &a.ProjectDomainID, "OS_TRUST_ID": &a.TrustID,
		"OS_DOMAIN_NAME": &a.DomainName, "OS_DOMAIN_ID": &a.DomainID, "OS_DEFAULT_DOMAIN": &a.DefaultDomain,
		"OS_AUTH_TYPE": &c.AuthType, "OS_REGION_NAME": &c.Region, "OS_INTERFACE": &c.Interface, "OS_ENDPOINT_TYPE": &c.EndpointType,
		"OS_CACERT": &c.CACert, "OS_CERT": &c.Cert, "OS_KEY": &c.Key,
	}
}

// readAmbientCloud opens no file unless a cloud or a file is named.
func readAmbientCloud(x *reading, name string) (cloud openstackCloud) {
	switch path := x.env("OS_CLIENT_CONFIG_FILE"); {
	case name != "" || path != "":
		// Other variables are left out: those of another cloud's openrc could change the project.
		cloud = readCloudFiles(x, name, path)
		cloud.Region, cloud.Interface = cmp.Or(x.env("OS_REGION_NAME"), cloud.Region), cmp.Or(x.env("OS_INTERFACE"), cloud.Interface)
		cloud.CACert = cmp.Or(x.env("OS_CACERT"), cloud.CACert)
	case x.env("OS_AUTH_URL") != "":
		for variable, field := range cloud.fields() {
			*field = x.env(variable)
		}
		cloud.Auth.Password = ""
	default:
		x.unset("OS_AUTH_URL or OS_CLOUD")
		return cloud
	}
	// Spaces may be part of a password.
	cloud.Auth.Password = cmp.Or(cloud.Auth.Password, strings.TrimRight(x.host.variable("OS_PASSWORD"), "\r\n"))
	return cloud
}

// readCloudFiles reads a clouds.yaml, and the secure.yaml beside it.
func readCloudFiles(x *reading, name, path string) openstackCloud {
	paths := []string{path}
	if path == "" {
		config := cmp.Or(x.env("XDG_CONFIG_HOME"), filepath.Join(x.env("HOME"), ".config"))
		paths = []string{"clouds.yaml", filepath.Join(config, "openstack", "clouds.yaml"), "/etc/openstack/clouds.yaml"}
	}
	for _, path := range paths {
		clouds, exists := readClouds(x, path)
		if !exists {
			continue
		}
		cloud, picked := clouds.pick(x, path, name)
		secure, _ := readClouds(x, cmp.Or(x.env("OS_CLIENT_SECURE_FILE"), filepath.Join(filepath.Dir(path), "secure.yaml")))
		overrides, fields := secure[picked], cloud.fields()
		for variable, override := range overrides.fields() {
			*fields[variable] = cmp.Or(*override, *fields[variable])
		}
		return cloud
	}
	x.fail("there is no %s", strings.Join(paths, " or "))
	return openstackCloud{}
}

type openstackClouds map[string]openstackCloud

func readClouds(x *reading, path string) (_ openstackClouds, exists bool) {
	text, err := readText(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, false
	}
	if err != nil {
		x.fail("%s: %w", path, err)
	}
	return parseClouds(x, path, text), true
}

var yamlLine = regexp.MustCompile(`line \d+`)

func parseClouds(x *reading, origin, text string) openstackClouds {
	var file struct {
		Clouds openstackClouds `yaml:"clouds"`
	}
	if err := goyaml.Unmarshal([]byte(text), &file); err != nil {
		// The rest of the library's message quotes the text.
		x.fail("%s is not a valid clouds.yaml: see %s", origin, cmp.Or(yamlLine.FindString(err.Error()), "its first line"))
	}
	return file.Clouds
}

// pick returns the named cloud, or the only one.
func (all openstackClouds) pick(x *reading, origin, name string) (_ openstackCloud, picked string) {
	names := slices.Sorted(maps.Keys(all))
	switch {
	case len(names) == 0:
		x.fail("%s has nothing under clouds", origin)
	case name == "" && len(names) == 1:
		name = names[0]
	case name == "":
		x.fail("%s has several clouds: set cloud to one of %.200q", origin, names)
	case !slices.Contains(names, name):
		x.fail("%s has no cloud %.80q, only %.200q", origin, name, names)
	}
	return all[name], name
}
