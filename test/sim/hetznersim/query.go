package hetznersim

import (
	"net/http"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
)

const (
	defaultPerPage = 25
	maxPerPage     = 50
)

type pagination struct {
	Page         int  `json:"page"`
	PerPage      int  `json:"per_page"`
	PreviousPage *int `json:"previous_page"`
	NextPage     *int `json:"next_page"`
	LastPage     int  `json:"last_page"`
	TotalEntries int  `json:"total_entries"`
}

// envelope is a reply's outer object, whose keys depend on the resource.
type envelope map[string]any

// page answers with the requested page of items, which come oldest first.
func page[T, Wire any](r *http.Request, key string, items []T, render func(T) Wire) reply {
	if strings.HasSuffix(r.URL.Query().Get("sort"), ":desc") {
		slices.Reverse(items)
	}
	meta := pagination{Page: positive(r, "page", 1), PerPage: min(maxPerPage, positive(r, "per_page", defaultPerPage)), TotalEntries: len(items)}
	meta.LastPage = max(1, (len(items)+meta.PerPage-1)/meta.PerPage)
	if meta.Page > 1 {
		meta.PreviousPage = new(meta.Page - 1)
	}
	if meta.Page < meta.LastPage {
		meta.NextPage = new(meta.Page + 1)
	}
	rendered := []Wire{}
	for i := (meta.Page - 1) * meta.PerPage; i < min(len(items), meta.Page*meta.PerPage); i++ {
		rendered = append(rendered, render(items[i]))
	}
	return reply{http.StatusOK, envelope{key: rendered, "meta": envelope{"pagination": meta}}}
}

func asIs[T any](item T) T { return item }

func positive(r *http.Request, parameter string, fallback int) int {
	if n, err := strconv.Atoi(r.URL.Query().Get(parameter)); err == nil && n > 0 {
		return n
	}
	return fallback
}

// wanted reports whether value passes a query parameter that may be absent or repeated.
func wanted(r *http.Request, parameter, value string) bool {
	values := r.URL.Query()[parameter]
	return len(values) == 0 || slices.Contains(values, value)
}

// selector parses label_selector, whose syntax Hetzner took from Kubernetes.
func selector(r *http.Request) (labels.Selector, error) {
	return labels.Parse(r.URL.Query().Get("label_selector"))
}

func pathID(r *http.Request) int64 {
	id, _ := strconv.ParseInt(r.PathValue("id"), 10, 64) // Nothing has the ID zero.
	return id
}

func filter[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}

func find[T any](items []T, match func(T) bool) (found T, ok bool) {
	if i := slices.IndexFunc(items, match); i >= 0 {
		return items[i], true
	}
	return found, false
}
