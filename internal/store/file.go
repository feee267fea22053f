package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
	"go.uber.org/zap"
)

const (
	// diskTimeout is how long a write waits for the disk.
	diskTimeout = 5 * time.Second
	// A nearly full disk takes some writes and not others, which must not flood the log.
	minDowntime = time.Second
	// Writes that wait together share one commit, up to these bounds.
	maxBatchWrites, maxBatchBytes = 256, 8 << 20
	// On a full disk, a write evicts firstEviction values, and twice as many on each further try.
	firstEviction, evictionRounds = 8, 8
)

// File is a Store in a bbolt database, for one process. A write returns once it
// is on disk. The store is down while it cannot take new keys.
type File struct {
	health
	db      *bbolt.DB
	options FileOptions
	log     *zap.Logger

	writes      chan *fileWrite
	commitBegan atomic.Pointer[time.Time] // nil between commits
	closing     context.Context
	stop        context.CancelFunc
	stopped     chan struct{}
}

// fileWrite is a Set or a Swap on its way to the goroutine that commits.
type fileWrite struct {
	key        string
	compare    bool
	old, value []byte
	ttl        time.Duration

	done    chan struct{} // closed once the fields below are final
	swapped bool
	added   bool // the key had no value
	current []byte
	err     error
}

// OpenFile opens a file store, and creates it if it does not exist. A file that
// is in use, damaged or of another format is an error, and is left as it is.
func OpenFile(o FileOptions, log *zap.Logger) (*File, error) {
	db, err := openDatabase(o)
	if err != nil {
		return nil, fmt.Errorf("the store file %s %w", o.Path, err)
	}
	f := &File{
		db: db, options: o, log: log, writes: make(chan *fileWrite), stopped: make(chan struct{}),
		health: health{status: Status{Kind: "file", Up: true, Since: time.Now()}},
	}
	f.closing, f.stop = context.WithCancel(context.Background())
	go f.run()
	return f, nil
}

// Close releases the file. Later operations fail with ErrDown.
func (f *File) Close() {
	f.stop()
	<-f.stopped
}

func (f *File) Get(_ context.Context, key string) (value []byte, err error) {
	err = catchDamage(func() error {
		return f.db.View(func(tx *bbolt.Tx) (err error) {
			value, err = bucketsOf(tx).get(key)
			value = bytes.Clone(value)
			return err
		})
	})
	if errors.Is(err, bolterrors.ErrDatabaseNotOpen) {
		return nil, ErrDown
	} else if err != nil {
		f.failed(err)
	}
	return value, err
}

func (f *File) Set(_ context.Context, key string, value []byte, ttl time.Duration) error {
	_, _, err := f.submit(&fileWrite{key: key, value: value, ttl: ttl})
	return err
}

func (f *File) Swap(_ context.Context, key string, old, value []byte, ttl time.Duration) (bool, []byte, error) {
	return f.submit(&fileWrite{key: key, compare: true, old: old, value: value, ttl: ttl})
}

var errSlowDisk = fmt.Errorf("the disk has not finished a write in %v", diskTimeout)

func (f *File) submit(w *fileWrite) (swapped bool, current []byte, err error) {
	if began := f.commitBegan.Load(); began != nil && time.Since(*began) > diskTimeout {
		return false, nil, ErrDown
	}
	w.done = make(chan struct{})
	timeout := time.After(diskTimeout)
	select {
	case f.writes <- w:
	case <-f.closing.Done():
		return false, nil, ErrDown
	case <-timeout:
		f.failed(errSlowDisk)
		return false, nil, ErrDown
	}
	select {
	case <-w.done:
		return w.swapped, w.current, w.err
	case <-timeout:
		f.failed(errSlowDisk)
		return false, nil, errSlowDisk
	}
}

func (f *File) run() {
	defer close(f.stopped)
	defer f.db.Close()
	sweep := time.NewTicker(sweepEvery)
	defer sweep.Stop()
	for {
		select {
		case first := <-f.writes:
			f.commit(f.batchWith(first))
		case <-sweep.C:
			f.commit(nil)
		case <-f.closing.Done():
			return
		}
	}
}

// batchWith adds the writes that arrived during the last commit. bbolt's own
// Batch waits on a timer instead, which a lone write would pay for.
func (f *File) batchWith(first *fileWrite) []*fileWrite {
	batch, size := []*fileWrite{first}, len(first.value)
	for len(batch) < maxBatchWrites && size < maxBatchBytes {
		select {
		case w := <-f.writes:
			batch, size = append(batch, w), size+len(w.value)
		default:
			return batch
		}
	}
	return batch
}

func (f *File) commit(batch []*fileWrite) {
	err := f.transact(batch, 0)
	if err != nil && len(batch) > 1 {
		for _, w := range batch { // so that one write's failure is not every write's
			f.commit([]*fileWrite{w})
		}
		return
	}
	for round := 0; isNoSpace(err) && round < evictionRounds && f.transact(nil, firstEviction<<round) == nil; round++ {
		err = f.transact(batch, 0)
	}
	if isNoSpace(err) {
		err = fmt.Errorf("%w: %w", ErrFull, err)
	}
	for _, w := range batch {
		if err != nil {
			w.swapped, w.current, w.err = false, nil, err
		}
		switch {
		case errors.Is(w.err, ErrFull) && (isEvictable(w.key) || len(w.value) > largeValue):
			// The caller can do without this value, so the store has not failed.
		case w.err != nil:
			f.failed(w.err)
		case w.added && time.Since(f.Status().Since) >= minDowntime && f.setUp(true):
			f.log.Info("the store is up", zap.String("file", f.options.Path))
		}
		close(w.done)
	}
}

// isNoSpace compares text, as bbolt does not wrap the errors of growing its file.
func isNoSpace(err error) bool {
	causes := []error{bolterrors.ErrMaxSizeReached, syscall.ENOSPC, syscall.EDQUOT, syscall.EFBIG}
	return err != nil && slices.ContainsFunc(causes, func(cause error) bool { return strings.Contains(err.Error(), cause.Error()) })
}

var errNothingToEvict = errors.New("there is nothing to evict")

// transact deletes expired values, evicts up to evict more, and applies a batch.
// Deleting copies pages too, so a nearly full file must delete fewer at a time.
func (f *File) transact(batch []*fileWrite, evict int) error {
	for maxExpired := maxExpiredPerCommit; ; maxExpired /= 3 {
		if hadExpired, err := f.transactOnce(batch, evict, maxExpired); !hadExpired || !isNoSpace(err) {
			return err
		}
	}
}

// transactOnce also reports whether the transaction included expired values.
func (f *File) transactOnce(batch []*fileWrite, evict, maxExpired int) (hadExpired bool, err error) {
	f.commitBegan.Store(new(time.Now()))
	defer f.commitBegan.Store(nil)
	err = catchDamage(func() error {
		tx, err := f.db.Begin(true)
		if err != nil {
			return err
		}
		defer func() { _ = tx.Rollback() }()
		t := newTransaction(tx, f.options.MaxBytes)
		if err := t.deleteExpired(maxExpired); err != nil {
			return err
		}
		hadExpired = t.changed
		for range evict {
			if _, err := t.evictOne(); err != nil {
				return err
			}
		}
		for _, w := range batch {
			if err := t.apply(w); err != nil {
				return err
			}
		}
		switch {
		case t.changed:
			return tx.Commit()
		case evict > 0:
			return errNothingToEvict
		default:
			return nil
		}
	})
	return hadExpired, err
}

func (f *File) failed(err error) {
	if f.countError(err); f.setUp(false) {
		f.log.Error(downMessage, zap.String("file", f.options.Path), zap.Error(err))
	}
}
