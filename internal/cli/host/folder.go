package host

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
)

const (
	databaseFile = "steerway.db"
	tokenFile    = "token"
	ownerFile    = "server.json"
	// peerFolder is where the processes that share the database find each other.
	peerFolder = databaseFile + "-shared"
	// demoFolder holds the files that the demo model edits.
	demoFolder = "demo"
	// ownerLock is held only while ownerFile is true.
	ownerLock = "server.lock"

	tokenVariable = "STEERWAY_TOKEN"
)

// Folder is the absolute path of a data folder, which need not exist.
type Folder string

// FolderAt returns the folder at path, or the default one if path is empty.
func FolderAt(path string) (Folder, error) {
	if path == "" {
		state := os.Getenv("XDG_STATE_HOME")
		if !filepath.IsAbs(state) {
			home, err := os.UserHomeDir()
			if err != nil {
				return "", fmt.Errorf("there is no default data folder (%w); give --data", err)
			}
			state = filepath.Join(home, ".local", "state")
		}
		path = filepath.Join(state, "steerway")
	}
	path, err := filepath.Abs(path)
	return Folder(path), err
}

func (f Folder) file(name string) string { return filepath.Join(string(f), name) }

func (f Folder) unusable(err error) error {
	return fmt.Errorf("cannot use the data folder %s; check --data: %w", f, err)
}

func (f Folder) lock(name string) (*flock.Flock, error) {
	lock := flock.New(f.file(name))
	if err := lock.Lock(); err != nil {
		return nil, fmt.Errorf("cannot lock %s; use a data folder on a local disk: %w", lock.Path(), err)
	}
	return lock, nil
}

// write replaces a file all at once, with one that only its owner can read.
func (f Folder) write(name, line string) error {
	temp, err := os.CreateTemp(filepath.Dir(f.file(name)), filepath.Base(name)+".*")
	if err == nil {
		defer os.Remove(temp.Name())
		_, err = temp.WriteString(line + "\n")
		if err = errors.Join(err, temp.Sync(), temp.Close()); err == nil {
			err = os.Rename(temp.Name(), f.file(name))
		}
	}
	if err != nil {
		return fmt.Errorf("cannot write %s; check the folder's permissions and free space: %w", f.file(name), err)
	}
	return nil
}

// token returns the folder's token. The error is fs.ErrNotExist if it has none.
func (f Folder) token() (string, error) {
	data, err := os.ReadFile(f.file(tokenFile))
	if err != nil {
		return "", fmt.Errorf("cannot read the server's token; set %s: %w", tokenVariable, err)
	}
	token, valid := cleanToken(string(data))
	if !valid || token == "" {
		return "", fmt.Errorf("%s must hold one token of visible ASCII characters; delete the file and start the server to get a new one", f.file(tokenFile))
	}
	return token, nil
}

func (f Folder) tokenOrNew() (string, error) {
	token, err := f.token()
	if !errors.Is(err, fs.ErrNotExist) {
		return token, err
	}
	token = rand.Text()
	return token, f.write(tokenFile, token)
}

// tokenFromEnvironment returns "" if none is set.
func tokenFromEnvironment() (string, error) {
	token, valid := cleanToken(os.Getenv(tokenVariable))
	if !valid {
		return "", fmt.Errorf("%s must be visible ASCII characters with no spaces; copy it again", tokenVariable)
	}
	return token, nil
}

func cleanToken(text string) (token string, valid bool) {
	token = strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))
	return token, !strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' })
}
