package module

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/motley/motley/host/internal/backend"
	"github.com/motley/motley/sdk/abi"
)

// Each element takes far more memory decoded than the three bytes of "{},", so they are counted first.
const mostObjects = 400_000

// What decoding takes, with the copies that growing slices and maps leave behind.
const perByte, perObject, perValue = 4, 256, 48

// decodeObject calls take for the memory that it is about to need.
func decodeObject(answer []byte, into any, take func(bytes int64) error) error {
	if !bytes.HasPrefix(bytes.TrimSpace(answer), []byte("{")) {
		return fmt.Errorf("it answered garbage: its %d bytes are not a JSON object", len(answer))
	}
	objects, values := bytes.Count(answer, []byte("{")), bytes.Count(answer, []byte(","))
	if objects > mostObjects || values > 4*mostObjects {
		return fmt.Errorf("its answer has more than %d objects or %d values", mostObjects, 4*mostObjects)
	}
	if err := take(int64(perByte*len(answer) + perObject*objects + perValue*values)); err != nil {
		return err
	}
	decode := func(data []byte) error { return json.Unmarshal(data, into) }
	if l, ok := into.(*listing); ok {
		decode = l.UnmarshalJSON // Package json would scan all of it twice before making this call.
	}
	if err := decode(answer); err != nil {
		return fmt.Errorf("it answered garbage: %w", plainError(err))
	}
	return nil
}

func plainError(err error) error {
	if mistyped := (*json.UnmarshalTypeError)(nil); errors.As(err, &mistyped) {
		return fmt.Errorf("%s cannot be a JSON %.40s", mistyped.Field, mistyped.Value)
	}
	return err
}

// listing decodes group by group, so that a wrong type in one leaves the others whole.
type listing backend.Listing

func (l *listing) UnmarshalJSON(data []byte) error {
	var outer struct {
		abi.Listing
		Groups json.RawMessage `json:"groups"`
	}
	if err := json.Unmarshal(data, &outer); err != nil {
		return err
	}
	// Some other object, such as an error, must not pass for a cloud without groups.
	if outer.Groups == nil {
		return errors.New("the listing has no groups key")
	}
	var groups []json.RawMessage
	if err := json.Unmarshal(outer.Groups, &groups); err != nil {
		return errors.New("groups is not a list")
	}
	if len(groups) > backend.MaxGroups {
		return fmt.Errorf("it lists %d groups, over the limit of %d", len(groups), backend.MaxGroups)
	}
	l.Listing, l.Undecoded, l.Dropped = outer.Listing, map[int]error{}, map[int]backend.Dropped{}
	l.Groups = make([]abi.Group, len(groups))
	for i, group := range groups {
		if json.Unmarshal(group, &l.Groups[i]) != nil {
			l.Groups[i], l.Dropped[i], l.Undecoded[i] = decodeLoosely(group)
		}
	}
	return nil
}

// decodeLoosely is for a group with a wrong type somewhere. It is an error only outside the group's details.
func decodeLoosely(data []byte) (abi.Group, backend.Dropped, error) {
	var essentials struct {
		abi.Group
		Template    json.RawMessage `json:"template"`
		Options     json.RawMessage `json:"options"`
		HourlyPrice json.RawMessage `json:"hourlyPrice"`
	}
	if err := json.Unmarshal(data, &essentials); err != nil {
		return essentials.Group, nil, plainError(err)
	}
	var details backend.Details
	err := json.Unmarshal(data, &details)
	dropped := details.Decode(&essentials.Group)
	if err != nil {
		dropped = append(dropped, plainError(err).Error()+", and is left out")
	}
	return essentials.Group, dropped, nil
}
