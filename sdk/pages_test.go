package sdk_test

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/motley/motley/sdk"
)

func TestAllPages(t *testing.T) {
	// A page is its items, one letter each, and after a colon the next cursor.
	for want, pages := range map[string]map[string]string{
		"[a b c d] <nil>": {"": "ab:1", "1": ":2", "2": "bcd:3", "3": "d:"},
		"[] <nil>":        {"": ":"},
		"[] the API's pages lead back to an earlier one": {"": "a:1", "1": "b:2", "2": "c:1"},
		"[] the API repeats a page":                      {"": "ab:1", "1": "ab:2", "2": "ab:3"},
		"[] no such page":                                {"": "a:1"},
	} {
		all, err := sdk.AllPages(func(item string) string { return item }, func(cursor string) ([]string, string, error) {
			items, next, found := strings.Cut(pages[cursor], ":")
			if !found {
				return nil, "", errors.New("no such page")
			}
			return strings.Split(items, ""), next, nil
		})
		if got := fmt.Sprint(all, err); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestEndlessPagesEnd(t *testing.T) {
	read := 0
	err := sdk.EachPage(func(string) (string, error) {
		read++
		return strconv.Itoa(read), nil
	})
	if sdk.KindOf(err) != sdk.Transient || read != 10_000 {
		t.Errorf("got %v after %d pages", err, read)
	}
}
