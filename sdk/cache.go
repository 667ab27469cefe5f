package sdk

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"time"

	"github.com/motley/motley/sdk/internal/host"
)

// Remember keeps value, as JSON, for at most ttl. All instances of the plugin share
// what is remembered, but for those that answer claims. It is a cache: a restart,
// a new version, new settings or a full store lose it, and a value that
// cannot be encoded is not kept.
func Remember(ctx context.Context, key string, value any, ttl time.Duration) {
	encoded, err := json.Marshal(value)
	if err != nil {
		Warnf(ctx, "cannot remember %s: %v", key, err)
		return
	}
	expiry := binary.BigEndian.AppendUint64(nil, uint64(time.Now().Add(ttl).UnixMilli()))
	host.From(ctx).SetVar(key, append(expiry, encoded...))
}

// Recall decodes what [Remember] kept under key into value, and reports whether it could.
func Recall(ctx context.Context, key string, value any) bool {
	const expirySize = 8
	stored := host.From(ctx).Var(key)
	return len(stored) > expirySize &&
		time.Now().UnixMilli() < int64(binary.BigEndian.Uint64(stored)) &&
		json.Unmarshal(stored[expirySize:], value) == nil
}
