package ledger

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/motley/motley/host/internal/text"
)

// Unmarshal reads a Store's document, which a person may have edited. An empty one leaves v as it is.
func Unmarshal(data []byte, v any) error {
	data = text.WithoutBOM(data)
	if len(bytes.TrimSpace(data)) == 0 {
		return nil
	}
	var offset int64
	err := json.Unmarshal(data, v)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		offset = syntax.Offset
	} else if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		offset = mistyped.Offset
	} else {
		return err
	}
	before := data[:max(offset-1, 0)]
	return fmt.Errorf("line %d, column %d: %w", bytes.Count(before, []byte("\n"))+1, len(before)-bytes.LastIndexByte(before, '\n'), err)
}
