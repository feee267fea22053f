package repair

import "encoding/binary"

// A record is a session as it is stored: a version byte, the time of writing,
// then the session's fields, mostly as varints.
const (
	recordVersion = 2
	headerSize    = 1 + 8
)

// appendRecord appends the record of a session that is written now.
func appendRecord(b []byte, s *session, now instant) []byte {
	c := codec{bytes: binary.LittleEndian.AppendUint64(append(b, recordVersion), uint64(now))}
	c.sinceVersion1(s)
	c.sinceVersion2(s)
	return c.bytes
}

// decode reads a record, whose bytes the session goes on sharing. One that is
// missing, damaged or of a later version is an empty session, written at time 0.
func decode(record []byte) (s session, written instant) {
	if len(record) < headerSize || record[0] != 1 && record[0] != recordVersion {
		return session{}, 0
	}
	c := codec{reading: true, bytes: record[headerSize:]}
	if c.sinceVersion1(&s); record[0] == recordVersion {
		c.sinceVersion2(&s)
	} else if !upgradeVersion1(&s) {
		c.damaged = true
	}
	if !c.readWhole() {
		return session{}, 0
	}
	return s, instant(binary.LittleEndian.Uint64(record[1:]))
}

// codec writes a record or reads one, so the order of its fields is stated once.
// Each method takes the value to write, and returns that or the value that it read.
type codec struct {
	reading bool
	bytes   []byte // written so far, or still to be read
	damaged bool
}

// sinceVersion1 stores ticks as distances from the latest, which take a byte and not eight.
func (c *codec) sinceVersion1(s *session) {
	m := &s.successes
	s.tick, s.step, m.sum = c.number(s.tick), c.hash(s.step), c.hash(m.sum)
	c.flags(&m.looksNew)
	m.calls, m.stretches = c.text(m.calls), c.text(m.stretches)
	for i := range list(c, &s.failing, maxFailing+1) { // for the one more, see upgradeVersion1
		c.failing(&s.failing[i], s.tick)
	}
	for i, e := range list(c, &s.checked, maxChecked) {
		s.checked[i] = checked{c.hash(e.id), c.count(e.copies), s.tick - c.number(s.tick-e.began)}
	}
}

func (c *codec) sinceVersion2(s *session) {
	c.repeats(&s.repeats)
	for i, f := range list(c, &s.recent, maxFailing) {
		s.recent[i] = recentFailure{c.number(f.id), c.hash(f.digest), c.hash(f.trace), c.count(f.count), c.instant(f.until)}
	}
	for i, w := range list(c, &s.writes, maxWrites) {
		s.writes[i] = endedWrite{c.hash(w.id), c.instant(w.at)}
	}
}

func (c *codec) failing(f *failing, tick uint64) {
	f.id = c.number(f.id)
	c.flags(&f.passed, &f.running, &f.aborted, &f.mayHaveRun, &f.cycling, &f.warned, &f.insisting, &f.trying, &f.verified, &f.keyed)
	f.inARow, f.sinceProgress = c.count(f.inARow), c.count(f.sinceProgress)
	f.seenAt, f.countedAt = tick-c.number(tick-f.seenAt), tick-c.number(tick-f.countedAt)
	f.step = c.hash(f.step)
	f.countedStep, f.laterStep = c.hash(f.countedStep^f.step)^f.step, c.hash(f.laterStep)
	if f.aborted || f.mayHaveRun || f.cycling {
		f.since = c.instant(f.since)
		f.until = f.since + c.instant(f.until-f.since)
	}
	if f.verified {
		f.verifiedStep = c.hash(f.verifiedStep)
	}
	f.tool = c.text(f.tool)
}

func (c *codec) repeats(p *repeats) {
	for _, runs := range [...]*streaks{&p.results, &p.callFailures, &p.toolFailures} {
		for i, run := range list(c, runs, maxStreaks) {
			(*runs)[i] = streak{c.hash(run.key), c.hash(run.digest), c.count(run.count), c.hash(run.lastCall)}
		}
	}
}

// list codes the length of a list, and returns the list for its items to be coded.
func list[List ~[]Item, Item any](c *codec, items *List, limit int) List {
	if n := c.length(len(*items), limit); c.reading {
		*items = make(List, n)
	}
	return *items
}

func (c *codec) readWhole() bool           { return !c.damaged && len(c.bytes) == 0 }
func (c *codec) hash(h uint32) uint32      { return uint32(c.number(uint64(h))) }
func (c *codec) count(n int) int           { return int(c.number(uint64(n))) }
func (c *codec) instant(i instant) instant { return instant(c.number(uint64(i))) }

func (c *codec) number(n uint64) uint64 {
	if !c.reading {
		c.bytes = binary.AppendUvarint(c.bytes, n)
		return n
	}
	n, size := binary.Uvarint(c.bytes)
	c.bytes, c.damaged = c.bytes[max(size, 0):], c.damaged || size <= 0
	return n
}

// flags codes one bit for each, the first as the lowest.
func (c *codec) flags(flags ...*bool) {
	var bits uint64
	for i, flag := range flags {
		if *flag {
			bits |= 1 << i
		}
	}
	bits = c.number(bits)
	for i, flag := range flags {
		*flag = bits&(1<<i) != 0
	}
}

func (c *codec) length(n, limit int) int {
	if n = c.count(n); c.reading && (n < 0 || n > min(limit, len(c.bytes))) {
		c.damaged = true
		return 0
	}
	return n
}

func (c *codec) text(text []byte) []byte {
	if n := c.length(len(text), len(c.bytes)); c.reading {
		text, c.bytes = c.bytes[:n:n], c.bytes[n:]
	} else {
		c.bytes = append(c.bytes, text...)
	}
	return text
}
