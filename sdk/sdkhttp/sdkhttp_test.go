package sdkhttp_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/motley/motley/sdk"
	"github.com/motley/motley/sdk/sdkhttp"
	"github.com/motley/motley/sdk/sdktest"
)

// post returns the reply's status, X-Id header and body.
func post(t *testing.T, cloud http.HandlerFunc) (string, error) {
	req, err := http.NewRequestWithContext(sdktest.Context(t, cloud), http.MethodPost, "grant://api/machines?a=b", strings.NewReader("order"))
	if err != nil {
		t.Fatal(err)
	}
	req.Header["Accept"] = []string{"text/plain", "text/html"}
	res, err := sdkhttp.Client().Do(req)
	if err != nil {
		return "", err
	}
	defer res.Body.Close()
	body, err := io.ReadAll(res.Body)
	return fmt.Sprintf("%s|%s|%s", res.Status, res.Header.Get("X-Id"), body), err
}

func TestRoundTrip(t *testing.T) {
	got, err := post(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("X-Id", "7")
		w.WriteHeader(http.StatusCreated)
		fmt.Fprintf(w, "%s %s %s %s", r.Method, r.URL.RequestURI(), r.Header.Get("Accept"), body)
	})
	if want := "201 Created|7|POST /machines?a=b text/plain, text/html order"; got != want || err != nil {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestAPostIsNotTurnedIntoAGet(t *testing.T) {
	got, err := post(t, func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/elsewhere", http.StatusFound) })
	if got != "302 Found||" || err != nil {
		t.Errorf("got %q, %v; want the redirect itself", got, err)
	}
}

func TestErrorsKeepTheirKind(t *testing.T) {
	if _, err := post(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }); sdk.KindOf(err) != sdk.Transient {
		t.Errorf("got %v, want a Transient error", err)
	}
}
