package sdk

// mostPages is far above what a listing within the host's limits needs.
const mostPages = 10_000

// EachPage calls read for every page of a collection. The cursor is whatever names a page to the API:
// a token, a number or a link. It is "" for the first page, and read returns "" after the last.
//
// A cursor that comes twice, or pages without end, are a Transient error.
func EachPage(read func(cursor string) (next string, err error)) error {
	seen := map[string]bool{}
	for cursor := ""; len(seen) < mostPages; {
		next, err := read(cursor)
		switch {
		case err != nil || next == "":
			return err
		case seen[next]:
			return Errorf(Transient, "the API's pages lead back to an earlier one")
		}
		seen[next], cursor = true, next
	}
	return Errorf(Transient, "the API's pages do not end after %d", mostPages)
}

// AllPages is [EachPage] that returns the items of all pages, or none and an error.
//
// An item that a change has pushed onto a second page is returned once, by its id. A page of nothing
// but such items is a Transient error unless it is the last, since the API may be ignoring the cursor.
func AllPages[Item any](id func(Item) string, read func(cursor string) (items []Item, next string, err error)) ([]Item, error) {
	var all []Item
	seen := map[string]bool{}
	err := EachPage(func(cursor string) (string, error) {
		items, next, err := read(cursor)
		before := len(all)
		for _, item := range items {
			if key := id(item); !seen[key] {
				seen[key], all = true, append(all, item)
			}
		}
		if err == nil && next != "" && len(items) > 0 && len(all) == before {
			err = Errorf(Transient, "the API repeats a page")
		}
		return next, err
	})
	if err != nil {
		return nil, err
	}
	return all, nil
}
