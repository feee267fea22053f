package result

import "slices"

// recordMembers is the most members that an object has if it is a record, whose
// every field matters. A larger one is a table, better served by whole rows.
const recordMembers = 128

// pick is a child that stays, and the room that it is promised.
type pick struct {
	node
	room int
}

// choice is the children of one container that stay when it is cut.
type choice struct {
	picks []pick
	left  int // room that is promised to none
}

func (c *choice) take(child node, room int) bool {
	cost := len(child.name) + room + 1 // each child pays for the comma or bracket after it
	if cost > c.left {
		return false
	}
	c.picks, c.left = append(c.picks, pick{child, room}), c.left-cost
	return true
}

// choose returns the children that stay, in order. They share the spare room:
// the small become whole, and the large get equal amounts more.
func (d *document) choose(container node, room int) choice {
	c := choice{left: room - len("[")}
	switch {
	case container.depth >= maxCutDepth:
	case container.text[0] == '[':
		d.chooseItems(&c, container, room)
	default:
		d.chooseMembers(&c, container, room)
	}
	lacks := func(p pick) int { return max(0, p.full-p.room) }
	slices.SortStableFunc(c.picks, func(a, b pick) int { return lacks(a) - lacks(b) })
	for i, p := range c.picks {
		more := min(lacks(p), c.left/(len(c.picks)-i))
		c.picks[i].room, c.left = p.room+more, c.left-more
	}
	slices.SortFunc(c.picks, func(a, b pick) int { return a.index - b.index })
	return c
}

// chooseItems keeps images and audio, and then as many of the first items as
// fit with nothing lost but the ends of long strings.
func (d *document) chooseItems(c *choice, array node, room int) {
	if holdsMedia := array.full < len(array.text); holdsMedia {
		for item := range d.children(array) {
			if item.isMedia {
				c.take(item, item.fair)
			}
		}
	}
	media := len(c.picks)
	for item := range d.children(array) {
		if item.isMedia || c.take(item, item.fair) || item.isBlock && item.least >= room {
			continue
		}
		// Part of an item is worth having if it is the only one, or far too large anyway.
		if len(c.picks) == media || item.fair > room && c.left > max(room/4, fairString) {
			c.take(item, max(item.least, c.left-1))
		}
		return
	}
}

// chooseMembers keeps all of a record's fields if it can. Failing that, scalars
// come first, since ids, totals and cursors are among them, and large containers last.
func (d *document) chooseMembers(c *choice, object node, room int) {
	if object.count <= recordMembers {
		all := *c
		for member := range d.children(object) {
			all.take(member, member.least)
		}
		if len(all.picks) == object.count {
			*c = all
			return
		}
	}
	for member := range d.children(object) {
		if !member.isContainer() {
			c.take(member, max(member.least, min(member.fair, room/8)))
		}
	}
	for member := range d.children(object) {
		if member.isContainer() && member.fair <= room/2 {
			c.take(member, member.fair)
		}
	}
	for member := range d.children(object) {
		if member.isContainer() && member.fair > room/2 {
			c.take(member, max(member.least, room/8))
		}
	}
}
