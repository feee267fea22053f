package signin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/time/rate"
)

const (
	// handshakeWait is how long a sign-in holds up the proxy's own requests. Some
	// clients give a server only ten seconds to start.
	handshakeWait = 3 * time.Second
	// callWait is how long it holds up a call, before the model is told of it.
	callWait = 25 * time.Second
)

var (
	// ErrUnfinished says that the person is being asked, and has yet to answer.
	ErrUnfinished = errors.New("the sign-in is not finished")
	// ErrCannotStart marks the error of a sign-in that failed before the person was asked.
	ErrCannotStart = errors.New("no sign-in could be started")
)

// Opener opens the browser when a server asks for a sign-in, as wrap does.
type Opener struct {
	account *Account
	alive   context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	// A server that is never content must not fill the browser with tabs.
	tabs *rate.Limiter
	// inVain says that the server has accepted no token since the last sign-in.
	// Then only a tool call may start another, not the proxy's own requests.
	inVain atomic.Bool

	mu   sync.Mutex
	last *flow
}

// flow is one try at signing in, which all the waiting requests share.
type flow struct {
	began time.Time
	done  chan struct{} // closed once err is set
	err   error
}

// NewOpener returns an Opener, which must be closed.
func NewOpener(a *Account) *Opener {
	o := &Opener{account: a, tabs: rate.NewLimiter(rate.Every(10*time.Minute), 3)}
	o.alive, o.stop = context.WithCancel(context.Background())
	return o
}

// Accepted notes that the server has taken a token.
func (o *Opener) Accepted() { o.inVain.Store(false) }

// Ask starts a sign-in to replace old, unless one is under way, and waits a while for it.
func (o *Opener) Ask(ctx context.Context, old Token, challenge Challenge, isCall bool) error {
	f := o.join(old, challenge, isCall)
	wait := time.Until(f.began.Add(handshakeWait))
	if isCall {
		wait = callWait
	}
	select {
	case <-f.done:
	case <-time.After(wait):
	case <-ctx.Done():
	}
	if !f.ended() {
		return ErrUnfinished
	}
	return f.err
}

func (f *flow) ended() bool {
	select {
	case <-f.done:
		return true
	default:
		return false
	}
}

func (o *Opener) join(old Token, challenge Challenge, isCall bool) *flow {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.last != nil && (!o.last.ended() || o.inVain.Load() && !isCall || o.tabs.Tokens() < 1) {
		return o.last
	}
	f := &flow{began: time.Now(), done: make(chan struct{})}
	o.last = f
	o.running.Go(func() {
		defer close(f.done)
		f.err = o.run(old, challenge)
	})
	return f
}

func (o *Opener) run(old Token, challenge Challenge) error {
	var shown bool
	err := o.account.authorizeOnce(o.alive, old, challenge, Prompt{Show: func(address string) {
		shown = o.tabs.Allow()
		fmt.Fprintf(os.Stderr, "toolproxy: to sign in, open this address in a browser:\n%s\n", address)
		OpenBrowser(address)
	}})
	if o.account.SignedInSince(old) {
		err = nil
	} else if err != nil && !shown && !errors.Is(err, errDeclined) && !errors.Is(err, errTooLate) { // another process may have shown the tab
		return fmt.Errorf("%w: %w", ErrCannotStart, err)
	}
	o.inVain.Store(true)
	return err
}

// Close gives up a sign-in that is under way, so that another process can take it over.
func (o *Opener) Close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.stop()
	o.running.Wait()
}

// authorizeOnce is authorize for processes that may all need a sign-in at the
// same moment. One asks the person, and the others wait for it. It gives up as
// soon as the person has signed in since old, by whatever way.
func (a *Account) authorizeOnce(ctx context.Context, old Token, challenge Challenge, prompt Prompt) error {
	ctx, cancel := context.WithTimeoutCause(ctx, personTimeout, errTooLate)
	defer cancel()
	go func() {
		a.Await(ctx, old)
		cancel()
	}()
	if err := a.update(ctx, func(*record) bool { return false }); err != nil { // it makes the folder
		return err
	}
	turn, began := flock.New(a.File()+".browser"), time.Now()
	if _, err := turn.TryLockContext(ctx, filePoll); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	defer func() { _ = turn.Unlock() }()
	if a.SignedInSince(old) {
		return nil
	}
	// Those who waited while the person said no must not ask again.
	declined := a.File() + ".declined"
	if info, err := os.Stat(declined); err == nil && info.ModTime().After(began) {
		return errDeclined
	}
	err := a.authorize(ctx, challenge, prompt)
	if errors.Is(err, errDeclined) {
		_ = os.WriteFile(declined, nil, 0o600) // at worst the next process asks again
	}
	return err
}
