package throttle

import (
	"container/list"
	"slices"
	"sort"
)

// Flow is whose call it is. Clients take turns, a client's users share its turns,
// a user's sessions share those, and so on.
type Flow struct{ Client, User, Session, Tool string }

func (f Flow) path() [4]string { return [...]string{f.Client, f.User, f.Session, f.Tool} }

// branch is the waiting calls of everyone, of a client, a user or a session, or at
// the last level of a session's tool. The zero value is an empty queue.
type branch struct {
	size     int
	children map[string]*branch
	turns    list.List     // of children, the next first
	turn     *list.Element // in the parent's turns
	waiters  []*waiter     // at the last level, oldest first
}

func (b *branch) add(w *waiter) {
	b.size++
	for _, name := range w.Flow.path() {
		child := b.children[name]
		if child == nil {
			if b.children == nil {
				b.children = map[string]*branch{}
			}
			child = &branch{}
			b.children[name], child.turn = child, b.turns.PushBack(child)
		}
		b = child
		b.size++
	}
	at := sort.Search(len(b.waiters), func(i int) bool { return b.waiters[i].Since.After(w.Since) })
	b.waiters = slices.Insert(b.waiters, at, w)
}

func (b *branch) remove(w *waiter) {
	b.size--
	for _, name := range w.Flow.path() {
		child := b.children[name]
		if child.size--; child.size == 0 {
			b.turns.Remove(child.turn)
			delete(b.children, name)
		}
		b = child
	}
	if at := slices.Index(b.waiters, w); at == 0 {
		b.waiters[0], b.waiters = nil, b.waiters[1:]
	} else {
		b.waiters = slices.Delete(b.waiters, at, at+1)
	}
}

// next returns the call whose turn it is, and passes the turn on.
func (b *branch) next() *waiter {
	for b.turns.Len() > 0 {
		front := b.turns.Front()
		b.turns.MoveToBack(front)
		b = front.Value.(*branch)
	}
	return b.waiters[0]
}

// ahead returns how many of the waiting calls would go before a new one.
func (b *branch) ahead(path []string) int {
	if len(path) == 0 {
		return b.size
	}
	own := b.children[path[0]]
	if own == nil {
		return b.turns.Len()
	}
	turns := own.ahead(path[1:])
	count := turns
	for _, other := range b.children {
		if other != own {
			count += min(other.size, turns)
		}
	}
	return count
}

// overShare returns the newest call of a client, a user or a session that has more
// calls waiting than the given flow would, or nil.
func (b *branch) overShare(flow Flow) *waiter {
	for _, name := range []string{flow.Client, flow.User, flow.Session} {
		own, longest := b.children[name], b.longest()
		if longest != nil && (own == nil && longest.size > 1 || own != nil && longest.size > own.size+1) {
			for longest.waiters == nil {
				longest = longest.longest()
			}
			return longest.waiters[len(longest.waiters)-1]
		}
		if b = own; b == nil {
			break
		}
	}
	return nil
}

func (b *branch) longest() (longest *branch) {
	for _, child := range b.children {
		if longest == nil || child.size > longest.size {
			longest = child
		}
	}
	return longest
}

func (b *branch) appendWaiters(all []*waiter) []*waiter {
	for _, child := range b.children {
		all = child.appendWaiters(all)
	}
	return append(all, b.waiters...)
}
