package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

const (
	minFileBytes = 1 << 20
	// lockWait lets a process that is just ending release the file.
	lockWait = 2 * time.Second
)

// The errors in this file follow the words "the store file PATH".
var (
	errInUse   = errors.New("is in use by another process: a file serves one replica, and several need Redis")
	errForeign = errors.New("is another program's database, and has not been changed")
)

// versionError is the format version of a file from a later release.
type versionError string

func (v versionError) Error() string {
	return fmt.Sprintf("has format version %q, and this release reads version %s; it has not been changed", string(v), fileVersion)
}

func openDatabase(o FileOptions) (*bbolt.DB, error) {
	if o.MaxBytes < minFileBytes {
		return nil, errors.New("needs a max_bytes of 1MiB or more")
	}
	if info, err := os.Stat(o.Path); err == nil && !info.Mode().IsRegular() {
		return nil, errors.New("is not a regular file: name a file, such as state.db")
	} else if err == nil && info.Size() > 0 {
		if err := checkFile(o.Path, info.Size()); err != nil {
			return nil, err
		}
	}
	db, err := bbolt.Open(o.Path, 0o600, &bbolt.Options{Timeout: lockWait, MaxSize: int(o.MaxBytes), FreelistType: bbolt.FreelistMapType})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, errInUse
	} else if err != nil {
		return nil, fmt.Errorf("cannot be opened: %w", err)
	}
	db.AllocSize = min(db.AllocSize, int(o.MaxBytes/32)) // the step by which the file grows
	if err := initialize(db); err != nil {
		_ = db.Close()
		return nil, fmt.Errorf("cannot be written: %w", err)
	}
	return db, nil
}

// initialize writes nothing to a file that has its buckets, so that one on a
// full disk still opens, and replays its keys.
func initialize(db *bbolt.DB) error {
	tx, err := db.Begin(true)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	if tx.Bucket(metaBucket) != nil {
		return nil
	}
	for _, name := range [][]byte{metaBucket, valuesBucket, expiryBucket} {
		if _, err := tx.CreateBucket(name); err != nil {
			return err
		}
	}
	if err := tx.Bucket(metaBucket).Put(versionKey, []byte(fileVersion)); err != nil {
		return err
	}
	// Without this, a loss of power could lose the new file's name. Not every system can do it.
	if folder, err := os.Open(filepath.Dir(db.Path())); err == nil {
		_ = folder.Sync()
		_ = folder.Close()
	}
	return tx.Commit()
}

// checkFile reads the whole file, and writes nothing.
func checkFile(path string, size int64) error {
	err := catchDamage(func() error {
		db, err := bbolt.Open(path, 0, &bbolt.Options{Timeout: lockWait, ReadOnly: true, PreLoadFreelist: true})
		if err != nil {
			return err
		}
		defer db.Close()
		if err := checkMetaPages(path, db.Info().PageSize); err != nil {
			return err
		}
		return db.View(func(tx *bbolt.Tx) error {
			if tx.Size() > size {
				return errors.New("it is cut short")
			}
			return checkContents(tx)
		})
	})
	_, otherVersion := errors.AsType[versionError](err)
	_, unreadable := errors.AsType[*fs.PathError](err)
	switch {
	case err == nil || otherVersion || errors.Is(err, errForeign):
		return err
	case errors.Is(err, bolterrors.ErrTimeout):
		return errInUse
	case unreadable:
		return fmt.Errorf("cannot be opened: %w", err)
	default:
		return fmt.Errorf("is damaged, or is not a store (%w); it has not been changed: restore it from a backup, or move it away to start with no keys", err)
	}
}

// checkMetaPages requires both of bbolt's headers to be intact. With one, bbolt
// would silently go back by a commit, which may have held a key.
func checkMetaPages(path string, pageSize int) error {
	const offset, size = 16, 56 // of the fields that the checksum after them covers
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	for page := range 2 {
		var meta [size + 8]byte
		if _, err := file.ReadAt(meta[:], int64(page*pageSize+offset)); err != nil {
			return err
		}
		sum := fnv.New64a()
		sum.Write(meta[:size])
		if sum.Sum64() != binary.NativeEndian.Uint64(meta[size:]) {
			return errors.New("a header does not match its checksum")
		}
	}
	return nil
}

func checkContents(tx *bbolt.Tx) error {
	if first, _ := tx.Cursor().First(); first == nil {
		return nil // its process ended before initialize did
	}
	meta, b := tx.Bucket(metaBucket), bucketsOf(tx)
	if meta == nil || meta.Get(versionKey) == nil {
		return errForeign
	} else if version := string(meta.Get(versionKey)); version != fileVersion {
		return versionError(version)
	} else if b.values == nil || b.expiry == nil {
		return errForeign
	}
	expiries := b.expiry.Cursor()
	err := b.values.ForEach(func(key, stored []byte) error {
		if !isIntact(key, stored) {
			return errBadChecksum
		}
		want := expiryKey(key, stored)
		if found, _ := expiries.Seek(want); !same(found, want) {
			return errors.New("a value has no expiry")
		}
		return nil
	})
	if err != nil {
		return err
	}
	if b.expiry.Stats().KeyN != b.values.Stats().KeyN {
		return errors.New("values are missing")
	}
	for problem := range tx.Check() { // it must be read to its end
		err = problem
	}
	return err
}

// catchDamage turns a panic or a memory fault into an error, as a damaged page
// makes bbolt do either.
func catchDamage(f func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("a page cannot be read: %v", cause)
		}
	}()
	return f()
}
