package repair

import "encoding/binary"

// A record is a session as it is stored: a version byte, the time of writing,
// then the fields in the order of appendSession, mostly as varints.
const (
	recordVersion = 2
	headerSize    = 1 + 8
)

func newRecord(body []byte, now instant) []byte {
	record := make([]byte, headerSize, headerSize+len(body))
	record[0] = recordVersion
	binary.LittleEndian.PutUint64(record[1:], uint64(now))
	return append(record, body...)
}

func appendSession(b []byte, s *session) []byte {
	m := &s.successes
	b = appendNumbers(b, s.tick, uint64(s.step), uint64(m.sum), pack(&m.looksNew))
	b = appendBytes(appendBytes(b, m.calls), m.stretches)
	b = appendNumbers(b, uint64(len(s.failing)))
	for i := range s.failing {
		b = appendFailing(b, &s.failing[i], s.tick)
	}
	b = appendNumbers(b, uint64(len(s.checked)))
	for _, c := range s.checked {
		b = appendNumbers(b, uint64(c.id), uint64(c.copies), s.tick-c.began)
	}
	// Version 1 ends here.
	for _, list := range s.repeats.lists() {
		b = appendNumbers(b, uint64(len(*list)))
		for _, run := range *list {
			b = appendNumbers(b, uint64(run.key), uint64(run.digest), uint64(run.count), uint64(run.lastCall))
		}
	}
	b = appendNumbers(b, uint64(len(s.recent)))
	for _, f := range s.recent {
		b = appendNumbers(b, f.id, uint64(f.digest), uint64(f.trace), uint64(f.count), uint64(f.until))
	}
	b = appendNumbers(b, uint64(len(s.writes)))
	for _, w := range s.writes {
		b = appendNumbers(b, uint64(w.id), uint64(w.at))
	}
	return b
}

// appendFailing writes ticks as distances, which take a byte and not eight.
func appendFailing(b []byte, f *failing, tick uint64) []byte {
	b = appendNumbers(b, f.id, pack(f.flags()...), uint64(f.inARow), uint64(f.sinceProgress),
		tick-f.seenAt, tick-f.countedAt, uint64(f.step), uint64(f.countedStep^f.step), uint64(f.laterStep))
	if f.hasTimes() {
		b = appendNumbers(b, uint64(f.since), uint64(f.until-f.since))
	}
	if f.verified {
		b = appendNumbers(b, uint64(f.verifiedStep))
	}
	return appendBytes(b, f.tool)
}

// flags are in the order of their bits. Version 1 has the first eight.
func (f *failing) flags() []*bool {
	return []*bool{&f.passed, &f.running, &f.aborted, &f.mayHaveRun, &f.cycling, &f.warned, &f.insisting, &f.trying, &f.verified, &f.keyed}
}

func (f *failing) hasTimes() bool { return f.aborted || f.mayHaveRun || f.cycling }

func pack(flags ...*bool) (bits uint64) {
	for i, flag := range flags {
		if *flag {
			bits |= 1 << i
		}
	}
	return bits
}

func appendNumbers(b []byte, numbers ...uint64) []byte {
	for _, n := range numbers {
		b = binary.AppendUvarint(b, n)
	}
	return b
}

func appendBytes(b, value []byte) []byte {
	return append(appendNumbers(b, uint64(len(value))), value...)
}

// decode reads a record, whose bytes the session goes on sharing. One that is
// missing, damaged or of a later version is an empty session, written at time 0.
func decode(record []byte) (s session, written instant) {
	if len(record) < headerSize || record[0] != 1 && record[0] != recordVersion {
		return session{}, 0
	}
	r := reader{rest: record[headerSize:]}
	s.tick, s.step = r.number(), r.hash()
	s.successes = successes{sum: r.hash(), looksNew: r.number() != 0, calls: r.bytes(), stretches: r.bytes()}
	s.failing = readList(&r, maxFailing+1, func() failing { return r.failing(s.tick) }) // see upgradeVersion1
	s.checked = readList(&r, maxChecked, func() checked {
		return checked{id: r.hash(), copies: int(r.number()), began: s.tick - r.number()}
	})
	if record[0] == 1 {
		r.damaged = !upgradeVersion1(&s) || r.damaged
	} else {
		r.repeats(&s.repeats)
		s.recent = readList(&r, maxFailing, func() recentFailure {
			return recentFailure{id: r.number(), digest: r.hash(), trace: r.hash(), count: int(r.number()), until: r.instant()}
		})
		s.writes = readList(&r, maxWrites, func() endedWrite { return endedWrite{r.hash(), r.instant()} })
	}
	if !r.readWhole() {
		return session{}, 0
	}
	return s, instant(binary.LittleEndian.Uint64(record[1:]))
}

type reader struct {
	rest    []byte
	damaged bool
}

func (r *reader) failing(tick uint64) (f failing) {
	f.id = r.number()
	bits := r.number()
	for i, flag := range f.flags() {
		*flag = bits&(1<<i) != 0
	}
	f.inARow, f.sinceProgress = int(r.number()), int(r.number())
	f.seenAt, f.countedAt = tick-r.number(), tick-r.number()
	f.step = r.hash()
	f.countedStep, f.laterStep = r.hash()^f.step, r.hash()
	if f.hasTimes() {
		f.since = r.instant()
		f.until = f.since + r.instant()
	}
	if f.verified {
		f.verifiedStep = r.hash()
	}
	f.tool = r.bytes()
	return f
}

func (r *reader) repeats(p *repeats) {
	for _, list := range p.lists() {
		*list = readList(r, maxStreaks, func() streak {
			return streak{key: r.hash(), digest: r.hash(), count: int(r.number()), lastCall: r.hash()}
		})
	}
}

func readList[T any](r *reader, limit int, item func() T) []T {
	list := make([]T, r.length(limit))
	for i := range list {
		list[i] = item()
	}
	return list
}

func (r *reader) readWhole() bool  { return !r.damaged && len(r.rest) == 0 }
func (r *reader) hash() uint32     { return uint32(r.number()) }
func (r *reader) instant() instant { return instant(r.number()) }

func (r *reader) number() uint64 {
	n, size := binary.Uvarint(r.rest)
	if size <= 0 {
		r.damaged = true
		return 0
	}
	r.rest = r.rest[size:]
	return n
}

func (r *reader) length(limit int) int {
	n := r.number()
	if n > uint64(min(limit, len(r.rest))) {
		r.damaged = true
		return 0
	}
	return int(n)
}

func (r *reader) bytes() []byte {
	n := r.length(len(r.rest))
	value := r.rest[:n:n]
	r.rest = r.rest[n:]
	return value
}
