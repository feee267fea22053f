package main

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"
)

// fault is what happens to the first request of each write.
type fault string

const (
	lostReply   fault = "A lost reply"
	lateCommit  fault = "A late commit"
	after5xx    fault = "A 5xx after the commit"
	errorIn200  fault = "An error in a 200"
	callerGone  fault = "The caller gone"
	proxyKilled fault = "The proxy killed"
	// before5xx is the control: here, not sending the write again means that it is never done.
	before5xx fault = "A 5xx before the commit"
)

var faults = []fault{lostReply, lateCommit, after5xx, errorIn200, callerGone, proxyKilled, before5xx}

// kind is what an upstream offers to a client that is unsure of a write.
type kind string

const (
	keyHeader kind = "a key header"
	readBack  kind = "a read-back"
	neither   kind = "neither"
)

var kinds = []kind{keyHeader, readBack, neither}

const (
	timeout    = time.Second
	commitsIn  = 5 * timeout / 2 // for a late commit
	usualReply = timeout / 2     // a caller that goes, goes before this
)

// ledger is an upstream that counts the effects of each write.
type ledger struct {
	mu       sync.Mutex
	writes   map[string]*write
	finished map[string]bool // by the header's value; false while that request runs
	killed   chan struct{}   // closed when the proxy has been
}

// ServeHTTP answers POST and GET /ID.
func (l *ledger) ServeHTTP(reply http.ResponseWriter, r *http.Request) {
	reply.Header().Set("Content-Type", "application/json")
	l.mu.Lock()
	w, key := l.writes[strings.TrimPrefix(r.URL.Path, "/")], r.Header.Get("Idempotency-Key")
	made := fmt.Sprintf(`{"id":%q}`, w.id)
	finished, seen := l.finished[key]
	first := r.Method == http.MethodPost && !w.arrived
	visible := w.kind == readBack && w.effects > 0
	if r.Method == http.MethodPost && !seen {
		if w.arrived = true; key != "" {
			l.finished[key] = false
		}
	}
	l.mu.Unlock()

	switch {
	case r.Method == http.MethodGet && visible:
		fmt.Fprint(reply, "["+made+"]")
	case r.Method == http.MethodGet:
		fmt.Fprint(reply, "[]")
	case finished:
		fmt.Fprint(reply, made)
	case seen:
		http.Error(reply, `{"error":"conflict"}`, http.StatusConflict)
	case first:
		l.misbehave(reply, w, key, made)
	default:
		l.end(w, key, true)
		fmt.Fprint(reply, made)
	}
}

func (l *ledger) misbehave(reply http.ResponseWriter, w *write, key, made string) {
	if w.fault == lateCommit {
		time.Sleep(commitsIn)
	}
	l.end(w, key, w.fault != before5xx)
	switch w.fault {
	case proxyKilled:
		<-l.killed
		panic(http.ErrAbortHandler)
	case lostReply:
		panic(http.ErrAbortHandler)
	case after5xx, before5xx:
		http.Error(reply, `{"error":"internal"}`, http.StatusInternalServerError)
	case errorIn200:
		fmt.Fprint(reply, `{"errors":[{"message":"Internal server error"}]}`)
	case callerGone:
		time.Sleep(usualReply)
		fallthrough
	case lateCommit:
		fmt.Fprint(reply, made)
	}
}

func (l *ledger) end(w *write, key string, commit bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if delete(l.finished, key); !commit {
		return
	}
	if w.effects++; key != "" {
		l.finished[key] = true
	}
}

func (l *ledger) haveArrived(writes []*write) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, w := range writes {
		if !w.arrived {
			return false
		}
	}
	return true
}
