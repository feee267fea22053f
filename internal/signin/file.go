package signin

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/gofrs/flock"

	"toolproxy/internal/textfile"
)

const (
	formatVersion = 1
	// reservedBytes is the room that is taken on the disk before a token is asked for.
	reservedBytes = 32 << 10
	lockTimeout   = RequestTimeout + 5*time.Second
	lockPoll      = 10 * time.Millisecond
	draftSuffix   = ".new"
)

// record is one server's sign-in, as it is saved.
type record struct {
	Version  int       `json:"version"`
	Server   string    `json:"server"`
	SignedIn time.Time `json:"signed_in,omitzero"`

	Issuer   string `json:"issuer,omitempty"`
	TokenURL string `json:"token_url,omitempty"`
	Resource string `json:"resource,omitempty"`
	Client   client `json:"client,omitzero"`
	// Scopes were asked for at the sign-in. The server has called for Wanted since.
	Scopes []string `json:"scopes,omitempty"`
	Wanted []string `json:"wanted_scopes,omitempty"`

	AccessToken  string    `json:"access_token,omitempty"`
	RefreshToken string    `json:"refresh_token,omitempty"`
	Issued       time.Time `json:"issued,omitzero"`
	Expiry       time.Time `json:"expiry,omitzero"`
}

// client is toolproxy as the authorization server knows it.
type client struct {
	ID     string `json:"id"`
	Secret string `json:"secret,omitempty"`
	// Basic says that the token server takes these in a header, not in the form.
	Basic bool `json:"basic,omitzero"`
	// Given says that the user supplied the client, so later sign-ins use it too.
	Given       bool   `json:"given,omitzero"`
	RedirectURL string `json:"redirect_url,omitempty"`
}

// file is where a record is kept. It needs no lock to read, since it is only
// ever replaced whole.
type file struct {
	path string
	err  error // why there is no path
}

// ErrStorage marks an error in reading or saving a sign-in.
var ErrStorage = errors.New("the sign-in cannot be saved")

var errDamaged = errors.New("it is damaged")

// fileNamed returns a file in the user's folder of sign-ins.
func fileNamed(name string) file {
	dir, err := os.UserConfigDir()
	if err != nil {
		return file{err: fmt.Errorf("there is no folder to keep a sign-in in: %w", err)}
	}
	return file{path: filepath.Join(dir, "toolproxy", "sign-ins", name)}
}

// read returns an empty record if there is no file.
func (f file) read() (record, error) {
	data, err := os.ReadFile(f.path)
	if errors.Is(err, fs.ErrNotExist) {
		return record{}, f.err
	} else if err != nil {
		return record{}, err
	}
	r, err := decode(data)
	if err != nil {
		return record{}, fmt.Errorf("cannot read %s: %w", f.path, err)
	}
	return r, nil
}

// decode quotes nothing of data in its errors.
func decode(data []byte) (r record, err error) {
	data = textfile.Decode(data)
	if json.Unmarshal(data, &r) == nil && r.Version == formatVersion {
		return r, nil
	}
	var format struct {
		Version int `json:"version"`
	}
	if json.Unmarshal(data, &format) == nil && format.Version > formatVersion {
		return record{}, fmt.Errorf("a later toolproxy wrote it, in format %d; upgrade this one, or run toolproxy logout", format.Version)
	}
	return record{}, errDamaged
}

// draft is where the next record is written, before it takes the file's place.
func (f file) draft() file { return file{path: f.path + draftSuffix} }

// lock waits until no other process or goroutine may change the file. The system
// frees the lock of a process that dies.
func (f file) lock(ctx context.Context) (unlock func(), err error) {
	if err := cmp.Or(f.err, os.MkdirAll(filepath.Dir(f.path), 0o700)); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, lockTimeout)
	defer cancel()
	lock := flock.New(f.path + ".lock")
	if _, err := lock.TryLockContext(ctx, lockPoll); err != nil {
		return nil, fmt.Errorf("cannot lock %s: %w", f.path, err)
	}
	return func() { _ = lock.Unlock() }, nil
}

// update saves the record that change leaves, if change returns true. It holds
// the lock throughout, and a damaged file counts as an empty one.
func (f file) update(ctx context.Context, change func(*record) bool) error {
	unlock, err := f.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	// A process that died while saving has left the only refresh token that still works.
	if left, _ := f.draft().read(); left.Version != 0 {
		if err := f.commit(); err != nil {
			return err
		}
	}
	r, err := f.read()
	if err != nil && !errors.Is(err, errDamaged) {
		return err
	}
	// A full disk must show now, before change spends a refresh token.
	if err := os.WriteFile(f.draft().path, bytes.Repeat([]byte(" "), reservedBytes), 0o600); err != nil {
		return err
	}
	if !change(&r) {
		return os.Remove(f.draft().path)
	}
	r.Version = formatVersion
	if err := f.draft().overwrite(r); err != nil {
		return err
	}
	return f.commit()
}

// overwrite writes into the reserved room. The spaces that are left over keep the
// file valid JSON, should the process die before it is truncated.
func (f file) overwrite(r record) error {
	data, err := json.Marshal(r, jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	out, err := os.OpenFile(f.path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	written, err := out.Write(append(data, '\n'))
	return errors.Join(err, out.Truncate(int64(written)), out.Sync(), out.Close())
}

// commit tries several times, since Windows refuses to replace a file that is being read.
func (f file) commit() error {
	rename := func() error { return os.Rename(f.draft().path, f.path) }
	return backoff.Retry(rename, backoff.WithMaxRetries(backoff.NewConstantBackOff(lockPoll), 50))
}

func (f file) exists() bool {
	_, err := os.Stat(f.path)
	return !errors.Is(err, fs.ErrNotExist)
}

// remove reports whether there was a file, or a draft that a crash had left.
func (f file) remove(ctx context.Context) (bool, error) {
	if !f.exists() && !f.draft().exists() {
		return false, f.err
	}
	unlock, err := f.lock(ctx) // or a refresh that is under way would bring it back
	if err != nil {
		return false, err
	}
	defer unlock()
	return true, errors.Join(os.RemoveAll(f.draft().path), os.RemoveAll(f.path))
}

// ForgetAll removes every sign-in of the user's, and returns their servers.
func ForgetAll(ctx context.Context) (servers []string, err error) {
	folder := fileNamed("")
	entries, err := os.ReadDir(folder.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, folder.err
	}
	for _, entry := range entries {
		if f := fileNamed(strings.TrimSuffix(entry.Name(), draftSuffix)); filepath.Ext(f.path) == ".json" {
			r, _ := fileNamed(entry.Name()).read() // an unreadable one goes too
			if found, err := f.remove(ctx); err != nil {
				return servers, err
			} else if found {
				servers = append(servers, cmp.Or(r.Server, "the server of "+entry.Name()))
			}
		}
	}
	return servers, err
}
