package store

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.etcd.io/bbolt"
	"go.uber.org/zap"
)

func newPath(t testing.TB) string { return filepath.Join(t.TempDir(), "state.db") }

func openFile(t testing.TB, path string, maxBytes int64) *File {
	t.Helper()
	f, err := OpenFile(FileOptions{Path: path, MaxBytes: maxBytes}, zap.NewNop())
	if err != nil {
		t.Fatal(err)
	}
	f.db.NoSync = true // no test cuts the power
	t.Cleanup(f.Close)
	return f
}

func editDatabase(t *testing.T, path string, edit func(*bbolt.Tx) error) {
	t.Helper()
	db, err := bbolt.Open(path, 0o600, nil)
	if err == nil {
		err = errors.Join(db.Update(edit), db.Close())
	}
	if err != nil {
		t.Fatal(err)
	}
}

// The entries are spelled out, so that a change of the format fails this test.
func TestFileVersion1IsRead(t *testing.T) {
	path := newPath(t)
	const year2100 = "\x00\x00\x03\xbb\x2c\xc3\xd8\x00"
	editDatabase(t, path, func(tx *bbolt.Tx) (err error) {
		for name, entry := range map[string][2]string{
			"meta":   {"version", "1"},
			"values": {"Lkey:a", "\xc8\x99\xb9\x81" + year2100 + "kept"},
			"expiry": {"L" + year2100 + "key:a", ""},
		} {
			bucket, _ := tx.CreateBucket([]byte(name))
			err = errors.Join(err, bucket.Put([]byte(entry[0]), []byte(entry[1])))
		}
		return err
	})
	if got := string(get(t, openFile(t, path, 1<<20), "key:a")); got != "kept" {
		t.Errorf("the value is %q", got)
	}
}

func TestAFileThatCannotBeUsedIsLeftAlone(t *testing.T) {
	t.Parallel()
	rewrite := func(change func([]byte) []byte) func(*testing.T, string) {
		return func(_ *testing.T, path string) {
			data, _ := os.ReadFile(path)
			os.WriteFile(path, change(data), 0o600)
		}
	}
	for name, test := range map[string]struct {
		harm func(t *testing.T, path string)
		says string
	}{
		"in use":     {func(t *testing.T, path string) { openFile(t, path, 1<<20) }, "in use by another process"},
		"text":       {rewrite(func([]byte) []byte { return []byte("store: memory\n") }), "damaged"},
		"cut short":  {rewrite(func(data []byte) []byte { return data[:3*os.Getpagesize()] }), "damaged"},
		"one header": {rewrite(func(data []byte) []byte { clear(data[:100]); return data }), "damaged"},
		"one byte":   {rewrite(func(data []byte) []byte { return bytes.ReplaceAll(data, []byte("value 7."), []byte("value 8.")) }), "checksum"},
		"a value gone": {func(t *testing.T, path string) {
			editDatabase(t, path, func(tx *bbolt.Tx) error { return tx.Bucket(valuesBucket).Delete(valueKey("key:7")) })
		}, "values are missing"},
		"later version": {func(t *testing.T, path string) {
			editDatabase(t, path, func(tx *bbolt.Tx) error { return tx.Bucket(metaBucket).Put(versionKey, []byte("2")) })
		}, `format version "2"`},
		"foreign": {func(t *testing.T, path string) {
			editDatabase(t, path, func(tx *bbolt.Tx) error { return tx.DeleteBucket(metaBucket) })
		}, "another program's"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			path := fileOfValues(t, 50)
			test.harm(t, path)
			before, _ := os.ReadFile(path)
			_, err := OpenFile(FileOptions{Path: path, MaxBytes: 1 << 20}, zap.NewNop())
			if err == nil || !strings.Contains(err.Error(), test.says) || !strings.Contains(err.Error(), path) {
				t.Errorf("got %v, want %q", err, test.says)
			}
			if after, _ := os.ReadFile(path); !bytes.Equal(before, after) {
				t.Error("the file was changed")
			}
		})
	}
	for path, says := range map[string]string{t.TempDir(): "not a regular file", filepath.Join(t.TempDir(), "missing", "state.db"): "cannot be opened"} {
		if _, err := OpenFile(FileOptions{Path: path, MaxBytes: 1 << 20}, zap.NewNop()); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want %q", err, says)
		}
	}
}

func fileOfValues(t *testing.T, count int) string {
	path := newPath(t)
	f := openFile(t, path, 1<<20)
	for i := range count {
		set(t, f, fmt.Sprint("key:", i), fmt.Sprint("value ", i, strings.Repeat(".", 300)), time.Hour)
	}
	f.Close()
	return path
}

// Damage to a page that is not in use may go unseen, but none loses a value silently.
func TestDamageToAnyPageIsFound(t *testing.T) {
	t.Parallel()
	whole, _ := os.ReadFile(fileOfValues(t, 100))
	random, size := rand.NewChaCha8([32]byte{}), os.Getpagesize()
	for start := 0; start < len(whole); start += size {
		for _, harm := range []func([]byte){func(page []byte) { clear(page) }, func(page []byte) { random.Read(page) }} {
			data, path := bytes.Clone(whole), newPath(t)
			harm(data[start:min(start+size, len(data))])
			os.WriteFile(path, data, 0o600)
			f, err := OpenFile(FileOptions{Path: path, MaxBytes: 1 << 20}, zap.NewNop())
			if err != nil {
				continue
			}
			for i := range 100 {
				if get(t, f, fmt.Sprint("key:", i)) == nil {
					t.Errorf("damage at %d lost key %d", start, i)
				}
			}
			f.Close()
		}
	}
}

func TestAFullFileRefusesNewKeysAndKeepsTheOld(t *testing.T) {
	t.Parallel()
	const maxBytes = 1 << 20
	path := newPath(t)
	f := openFile(t, path, maxBytes)
	count, value := 0, strings.Repeat("x", 1000)
	var err error
	for ; err == nil && count < 2000; count++ {
		err = f.Set(t.Context(), fmt.Sprint("key:", count), []byte(value), time.Hour)
	}
	info, _ := os.Stat(path)
	if status := f.Status(); !errors.Is(err, ErrFull) || count < 300 || info.Size() > maxBytes || status.Up || !strings.Contains(status.LastError, "max_bytes") {
		t.Fatalf("after %d values in %d bytes: %v, %+v", count, info.Size(), err, status)
	}
	f.Close()

	f = openFile(t, path, maxBytes)
	for i := range count - 1 {
		if swapped, _, err := f.Swap(t.Context(), fmt.Sprint("key:", i), []byte(value), []byte("ended"), time.Millisecond); !swapped {
			t.Fatalf("key %d: %v", i, err)
		}
	}
	time.Sleep(5 * time.Millisecond)
	for i := range count / 2 {
		set(t, f, fmt.Sprint("key:new", i), value, time.Hour) // in the room of those that expired
	}
}

func TestAFullFileRecoversWhenScatteredKeysExpireAtOnce(t *testing.T) {
	t.Parallel()
	for _, size := range []int{100, 1000} {
		synctest.Test(t, func(t *testing.T) {
			f := openFile(t, newPath(t), 1<<20)
			f.db.NoSync = true
			count, value := 0, strings.Repeat("x", size)
			lives := []time.Duration{time.Second, time.Hour}
			for f.Set(t.Context(), fmt.Sprint("key:", count), []byte(value), lives[count%2]) == nil {
				count++
			}
			time.Sleep(2 * time.Second)
			set(t, f, "key:1", "ended", time.Hour)
			time.Sleep(10 * sweepEvery)
			for i := range count / 10 {
				set(t, f, fmt.Sprint("key:new", i), value, time.Hour)
			}
			for i := 1; i < count; i += 2 {
				if get(t, f, fmt.Sprint("key:", i)) == nil {
					t.Fatalf("key %d of %d is lost", i, count)
				}
			}
		})
	}
}

func TestAFileThatCannotGrowEvictsAndThenRefuses(t *testing.T) {
	t.Parallel()
	f := openFile(t, newPath(t), 64<<20)
	f.db.MaxSize, f.db.AllocSize = 1<<20, 4096 // as a full disk would
	set(t, f, ResultPrefix+"a", strings.Repeat("x", 300_000), time.Hour)
	var err error
	for i := 0; err == nil && i < 2000; i++ {
		err = f.Set(t.Context(), fmt.Sprint("key:", i), make([]byte, 1000), time.Hour)
	}
	if !errors.Is(err, ErrFull) || f.Status().Up || get(t, f, ResultPrefix+"a") != nil || get(t, f, "key:0") == nil {
		t.Fatalf("%v, %+v", err, f.Status())
	}
	f.db.MaxSize = 0
	time.Sleep(minDowntime)
	if set(t, f, "key:next", "x", time.Hour); !f.Status().Up {
		t.Error("it stays down")
	}
}
