package awssim

import (
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
)

const eksVersion = "2017-11-01"

// NodeGroup is an EKS managed node group. Its Auto Scaling group names it in the tags eks:cluster-name and eks:nodegroup-name.
type NodeGroup struct {
	Cluster      string            `json:"clusterName"`
	Name         string            `json:"nodegroupName"`
	CapacityType string            `json:"capacityType,omitempty"`
	AMIType      string            `json:"amiType,omitempty"`
	DiskGiB      int               `json:"diskSize,omitempty"`
	Labels       map[string]string `json:"labels,omitempty"`
	Taints       []Taint           `json:"taints,omitempty"`
	Tags         map[string]string `json:"tags,omitempty"`
}

// Taint has an effect as EKS spells it, such as NO_SCHEDULE.
type Taint struct {
	Key    string `json:"key"`
	Value  string `json:"value,omitempty"`
	Effect string `json:"effect"`
}

// AddNodeGroup adds or replaces a managed node group.
func (c *Cloud) AddNodeGroup(group NodeGroup) {
	c.locked(func() { c.nodeGroups[group.Cluster+"/"+group.Name] = group })
}

// eksCall spells EKS's one REST call as a Query call, so that it meets the same faults.
func eksCall(path string) url.Values {
	form := url.Values{"Version": {eksVersion}}
	if s := strings.Split(path, "/"); len(s) == 5 && s[1] == "clusters" && s[3] == "node-groups" {
		form.Set("Action", "DescribeNodegroup")
		form.Set("Name", s[2]+"/"+s[4])
	}
	return form
}

func (c *Cloud) describeNodeGroup(form url.Values) (any, *failure) {
	group, ok := c.nodeGroups[form.Get("Name")]
	if !ok {
		return nil, &failure{http.StatusNotFound, "ResourceNotFoundException", "No node group found for name: " + form.Get("Name")}
	}
	return map[string]NodeGroup{"nodegroup": group}, nil
}

func replyJSON(w http.ResponseWriter, result any, fault *failure) {
	w.Header().Set("Content-Type", "application/json")
	if fault != nil {
		w.Header().Set("X-Amzn-Errortype", strings.TrimSuffix(fault.code, "Exception")+"Exception")
		w.WriteHeader(fault.status)
		result = map[string]string{"message": fault.message}
	}
	_ = json.NewEncoder(w).Encode(result) // Only a caller that has hung up makes it fail.
}
