package config

import "time"

// Limits bounds what callers and upstreams can make the proxy hold.
type Limits struct {
	MaxRequestBytes       int64
	MaxJSONDepth          int
	MaxBatchCalls         int
	MaxReplyBytes         int64 // after decompression
	MaxIDBytes            int
	MaxSessions           int
	SessionIdle           time.Duration
	MaxQueue              int // calls waiting for one upstream
	MaxCacheBytes         int64
	MaxKeysPerClient      int   // idempotency keys
	MaxKeyBytesPerClient  int64 // the replies stored under them
	MaxKeptBytes          int64 // kept results, and the outcomes of pending calls
	MaxKeptBytesPerClient int64
	MaxPendingCalls       int   // of one client
	MaxBufferedBytes      int64 // all request and reply bodies held at one time
	MaxLocalTools         int   // names that metrics and /debug show
	MaxConnections        int
	MaxMCPChildren        int // of one upstream, for one client
	MaxMCPConnections     int // likewise, to a server with a URL
	MCPIdle               time.Duration
	RequestTimeout        time.Duration // for a client to send its request, or to take its reply
}

// DefaultLimits returns the limits of a config that sets none.
func DefaultLimits() Limits { return readLimits(value{}) }

func readLimits(v value) Limits {
	v.checkKeys(limitsKeys)
	sessionIdle := v.get("session_idle").duration(time.Hour)
	return Limits{
		MaxRequestBytes:       v.get("max_request_bytes").bytes(4 << 20),
		MaxJSONDepth:          v.get("max_json_depth").count(64),
		MaxBatchCalls:         v.get("max_batch_calls").count(128),
		MaxReplyBytes:         v.get("max_reply_bytes").bytes(16 << 20),
		MaxIDBytes:            v.get("max_id_bytes").smallBytes(256),
		MaxSessions:           v.get("max_sessions").count(100_000),
		SessionIdle:           sessionIdle,
		MaxQueue:              v.get("max_queue").count(10_000),
		MaxCacheBytes:         v.get("max_cache_bytes").bytes(64 << 20),
		MaxKeysPerClient:      v.get("max_keys_per_client").count(100_000),
		MaxKeyBytesPerClient:  v.get("max_key_bytes_per_client").bytes(64 << 20),
		MaxKeptBytes:          v.get("max_kept_bytes").bytes(256 << 20),
		MaxKeptBytesPerClient: v.get("max_kept_bytes_per_client").bytes(64 << 20),
		MaxPendingCalls:       v.get("max_pending_calls").count(100),
		MaxBufferedBytes:      v.get("max_buffered_bytes").bytes(128 << 20),
		MaxLocalTools:         v.get("max_local_tools").count(200),
		MaxConnections:        v.get("max_connections").count(20_000),
		MaxMCPChildren:        v.get("max_mcp_children").count(50),
		MaxMCPConnections:     v.get("max_mcp_connections").count(1000),
		MCPIdle:               v.get("mcp_idle").duration(sessionIdle),
		RequestTimeout:        v.get("request_timeout").duration(10 * time.Second),
	}
}
