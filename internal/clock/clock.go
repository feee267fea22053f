// Package clock waits in a way that a context can end.
package clock

import (
	"context"
	"time"
)

// Sleep reports whether the whole delay passed before ctx ended.
func Sleep(ctx context.Context, delay time.Duration) bool {
	timer := time.NewTimer(delay)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}
