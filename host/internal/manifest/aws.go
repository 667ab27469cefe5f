package manifest

import "github.com/motley/motley/host/internal/egress"

type awsCredential struct {
	Service string `json:"service"`
	Region  *value `json:"region"`
}

func (c *awsCredential) resolve(r *resolver, where string, out *egress.Grant) bool {
	if out.URL == nil && out.Name == "" {
		r.problem(where, "an aws grant without a url needs a name")
	}
	if !r.mayUseHostIdentity(where, "AWS") {
		return false
	}
	region := r.optionalText(where+".aws.region", c.Region)
	if !hostLabel.MatchString(c.Service) || (region != "" && !hostLabel.MatchString(region)) {
		r.problem(where+".aws", "service and region are names such as autoscaling and eu-west-1")
	}
	out.Credential = &egress.AWS{Service: c.Service, Region: region}
	return true
}

func (c *awsCredential) describe() egress.Description {
	var p phrases
	p.add("region", c.Region, (*value).show)
	return egress.Description{Destination: "AWS " + c.Service, Credential: p.after("Motley's own identity")}
}
