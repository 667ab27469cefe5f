package manifest

import "github.com/motley/motley/host/internal/egress"

type basicCredential struct {
	Username value `json:"username"`
	Password value `json:"password"`
}

func (c *basicCredential) resolve(r *resolver, where string, out *egress.Grant) bool {
	username, hasUsername := r.secret(where+".basic.username", &c.Username, out)
	password, hasPassword := r.secret(where+".basic.password", &c.Password, out)
	out.Credential = egress.Basic{Username: username, Password: password}
	return hasUsername && hasPassword
}

func (c *basicCredential) describe() egress.Description {
	return egress.Description{Credential: "a user name from " + c.Username.describe() + " and a password from " + c.Password.describe()}
}
