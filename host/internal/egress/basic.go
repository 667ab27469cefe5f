package egress

import (
	"encoding/base64"
	"net/http"
	"strings"
)

// Basic sends a user name and password.
type Basic struct {
	plainTransport
	Username, Password Secret
}

func (b Basic) attach(req *http.Request, _ []byte) (secrets, error) {
	username, err := b.Username()
	if err != nil {
		return secrets{}, unauthorized(err)
	}
	password, err := b.Password()
	if err != nil {
		return secrets{}, unauthorized(err)
	}
	username, password = strings.TrimSpace(username), strings.TrimRight(password, "\r\n")
	req.SetBasicAuth(username, password)
	return secrets{base64.StdEncoding.EncodeToString([]byte(username + ":" + password)), []string{password, username}}, nil
}

// Describe implements Credential.
func (Basic) Describe() Description { return Description{Credential: "a user name and password"} }
