package registry

import (
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"oras.land/oras-go/v2/registry/remote/auth"

	"github.com/motley/motley/host/internal/text"
)

const longestCause = 600

// query is where a redirect to a blob, or an upload's URL, has its own credential.
var query = regexp.MustCompile(`(https?://[^\s"?]*)\?[^\s"]*`)

// sent remembers the credentials that a registry has seen. It chooses much of an error's text, and may echo them.
type sent struct {
	mu      sync.Mutex
	secrets []string
}

func (s *sent) noteCredential(c auth.Credential) { s.note(c.Password, c.RefreshToken, c.AccessToken) }

func (s *sent) noteRequest(req *http.Request) {
	_, token, _ := strings.Cut(req.Header.Get("Authorization"), " ")
	s.note(token)
}

// note adds the forms that a secret takes in a posted form, and in text that an error quotes.
func (s *sent) note(secrets ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, secret := range secrets {
		quoted := strconv.Quote(secret)
		s.secrets = append(s.secrets, secret, url.QueryEscape(secret), quoted[1:len(quoted)-1])
	}
}

// mask returns an error's text as one line without credentials.
func (s *sent) mask(err error) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return text.Line(query.ReplaceAllString(text.Masker(s.secrets).Replace(err.Error()), "$1"), longestCause)
}
