package calls

import (
	"time"

	"toolproxy/internal/store"
	"toolproxy/internal/tool"
)

// Result is the whole of a call's result.
type Result struct {
	// Bytes is JSON, or else binary data.
	Bytes     []byte `json:"-"`
	IsBinary  bool   `json:"binary,omitzero"`
	MediaType string `json:"media_type,omitzero"` // as the upstream gave it

	Tool     string `json:"tool"`
	Write    bool   `json:"write,omitzero"`
	PageSize int    `json:"page_size"`       // the tool's max_result_bytes
	Notice   string `json:"notice,omitzero"` // to repeat after the last part
}

type resultMarker struct {
	Bytes int64 `json:"bytes"`
	Write bool  `json:"write,omitzero"`
}

// resultMarkerName is evictable, like its result's: a day's markers must not take
// the room of idempotency keys in a small store.
func resultMarkerName(client *tool.Client, id string) string {
	return storeName(store.ResultPrefix+"marker", client, id)
}

// Keep keeps a result for ttl, or until newer ones need its room. It reports
// false for one that is larger than the client's whole share.
func (r *Records) Keep(client *tool.Client, id string, result Result, ttl time.Duration) bool {
	if !r.putLarge(client, storeName("result", client, id), seal(result, result.Bytes), ttl) {
		return false
	}
	name, marker := resultMarkerName(client, id), seal(resultMarker{Bytes: int64(len(result.Bytes)), Write: result.Write}, nil)
	r.roomForMarker(client, name, marker, ttl+markerLifetime)
	r.set(name, marker, ttl+markerLifetime)
	return true
}

// Result returns a kept result, whose Bytes must not be changed. It first asks
// haveRoom whether memory can be spared for that many bytes.
func (r *Records) Result(client *tool.Client, id string, haveRoom func(bytes int64) bool) (Result, error) {
	marker, _, err := load[resultMarker](r, resultMarkerName(client, id), ErrUnknown)
	if err != nil {
		return Result{}, err
	}
	if !haveRoom(marker.Bytes) {
		return Result{}, ErrUnavailable
	}
	result, raw, err := load[Result](r, storeName("result", client, id), expired(marker.Write))
	result.Bytes = raw
	return result, err
}
