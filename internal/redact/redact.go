// Package redact keeps credentials out of text.
package redact

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
)

// Mask stands where a credential was.
const Mask = "[redacted]"

// MinLength is the length of the shortest credential that is masked. Shorter
// values are too likely to be ordinary words.
const MinLength = 8

// Credentials that are no longer in use are remembered a while, since calls that
// carried them may still be running.
const (
	maxRetired        = 64
	maxTokensPerOwner = 8
)

// Redactor masks the credentials that it knows. The zero value knows none, and
// all methods are safe for concurrent use.
type Redactor struct {
	all atomic.Pointer[list]
	// A Redactor from With knows its parent's credentials, and those of one caller.
	parent  *Redactor
	callers []*credential

	mu         sync.Mutex
	configured []*credential
	retired    []*credential            // of earlier configs
	tokens     map[string][]*credential // by owner
}

// list is all that a Redactor knows at one time. It never changes.
type list struct {
	credentials []*credential
	inherited   *list // the parent's list that it was made from
}

// newList puts the longest first, so that a credential which holds another is masked whole.
func newList(all []*credential, inherited *list) *list {
	slices.SortFunc(all, func(a, b *credential) int { return len(b.secret) - len(a.secret) })
	return &list{all, inherited}
}

// New returns a Redactor that knows the given credentials.
func New(secrets ...string) *Redactor {
	r := &Redactor{}
	r.Configure(secrets)
	return r
}

// With returns a Redactor for one caller, which also masks the given credentials.
// No other caller's text is searched for them, so their number costs nothing.
func (r *Redactor) With(secrets ...string) *Redactor {
	if len(secrets) == 0 {
		return r
	}
	return &Redactor{parent: r, callers: newCredentials(secrets)}
}

func newCredentials(secrets []string) (credentials []*credential) {
	for _, secret := range secrets {
		if len(secret) >= MinLength {
			credentials = append(credentials, newCredential(secret))
		}
	}
	return credentials
}

// Configure replaces the config's credentials.
func (r *Redactor) Configure(secrets []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, old := range r.configured {
		if !slices.Contains(secrets, old.secret) {
			r.retired = keepLast(r.retired, old, maxRetired)
		}
	}
	r.configured = newCredentials(secrets)
	r.publish()
}

// Learn adds a token that was obtained at run time. Each owner, an upstream, has
// a list of its own, so that one which renews often cannot push out another's.
func (r *Redactor) Learn(owner, token string) {
	if r.parent != nil {
		r.parent.Learn(owner, token)
		return
	} else if len(token) < MinLength {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.tokens == nil {
		r.tokens = map[string][]*credential{}
	}
	r.tokens[owner] = keepLast(r.tokens[owner], newCredential(token), maxTokensPerOwner)
	r.publish()
}

func keepLast(list []*credential, newest *credential, limit int) []*credential {
	list = append(slices.DeleteFunc(list, func(c *credential) bool { return c.secret == newest.secret }), newest)
	return list[max(0, len(list)-limit):]
}

func (r *Redactor) publish() {
	all := slices.Concat(r.configured, r.retired)
	for _, tokens := range r.tokens {
		all = append(all, tokens...)
	}
	r.all.Store(newList(all, nil))
}

// String returns text with every credential masked.
func (r *Redactor) String(text string) string {
	if len(text) < MinLength || r.IsEmpty() {
		return text
	}
	return string(r.Bytes([]byte(text)))
}

// Bytes returns text with every credential masked. It copies text only if
// there is one in it. For JSON, see JSON.
func (r *Redactor) Bytes(text []byte) []byte {
	for _, c := range r.known() {
		text = c.mask(text, false)
	}
	return text
}

func (r *Redactor) known() []*credential { return r.current().credentials }

var none list

// current sorts a caller's credentials in among its parent's only when those have changed.
func (r *Redactor) current() *list {
	all := cmp.Or(r.all.Load(), &none)
	if r.parent == nil {
		return all
	}
	if inherited := r.parent.current(); all.inherited != inherited {
		all = newList(slices.Concat(r.callers, inherited.credentials), inherited)
		r.all.Store(all)
	}
	return all
}

func (r *Redactor) finds(text []byte) bool {
	return slices.ContainsFunc(r.known(), func(c *credential) bool { return c.isIn(text) })
}
