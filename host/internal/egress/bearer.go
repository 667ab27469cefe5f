package egress

import (
	"fmt"
	"net/http"
	"strings"
)

// Bearer sends a token.
type Bearer struct {
	plainTransport
	Token Secret
}

func (b Bearer) attach(req *http.Request, _ []byte) (secrets, error) {
	token, err := b.Token()
	if err != nil {
		return secrets{}, unauthorized(err)
	}
	token = strings.TrimSpace(token)
	if at := strings.IndexFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }); at >= 0 {
		return secrets{}, unauthorized(fmt.Errorf("the token has a space, line break or non-ASCII character at position %d", at+1))
	}
	req.Header.Set("Authorization", "Bearer "+token)
	return secrets{token, []string{token}}, nil
}

// Describe implements Credential.
func (Bearer) Describe() Description { return Description{Credential: "a bearer token"} }
