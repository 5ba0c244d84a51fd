package host

import (
	"crypto/rand"
	"encoding/json"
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
	// demoFolder holds the files that the demo model edits.
	demoFolder = "demo"
	// ownerLock is held only while ownerFile is true. The system releases it
	// when a server dies, which tells a live record from a stale one.
	ownerLock = "server.lock"

	tokenVariable = "STEERWAY_TOKEN"
)

// ErrNoServer says that no running server owns a data folder.
var ErrNoServer = errors.New("no server is running")

// Folder is the absolute path of a data folder, which need not exist.
type Folder string

// Owner is what the server that owns a folder says about itself.
type Owner struct {
	URL string `json:"url"`
	PID int    `json:"pid"`
	// Agent is the default one, and Model is its model.
	Agent string `json:"agent"`
	Model string `json:"model"`
	// AutoApprove says that its calls run without approval.
	AutoApprove bool `json:"auto_approve,omitempty"`
	// Temporary says that the server ends with the command that started it.
	Temporary bool `json:"temporary,omitempty"`
}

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

// Owner returns the server that is listening for the folder now, or
// [ErrNoServer]. It changes nothing.
func (f Folder) Owner() (owner Owner, err error) {
	absent := fmt.Errorf("%w on the data folder %s; start one with `steerway serve`, or name another with --data or --url", ErrNoServer, f)
	lock := flock.New(f.file(ownerLock), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	if free {
		return owner, absent
	}
	var record []byte
	if err == nil {
		record, err = os.ReadFile(f.file(ownerFile))
	}
	if errors.Is(err, fs.ErrNotExist) {
		return owner, absent
	}
	if err == nil {
		err = json.Unmarshal(record, &owner)
	}
	if err != nil {
		return owner, fmt.Errorf("cannot use the data folder %s; check --data: %w", f, err)
	}
	return owner, nil
}

// announce records the folder's owner until withdraw is called or the process
// ends. The caller has the database open, so no other server can get here.
func (f Folder) announce(owner Owner) (withdraw func(), err error) {
	record, err := json.Marshal(owner)
	if err != nil {
		return nil, err
	}
	if err := f.write(ownerFile, string(record)); err != nil {
		return nil, err
	}
	lock := flock.New(f.file(ownerLock))
	if err := lock.Lock(); err != nil {
		return nil, fmt.Errorf("cannot lock %s; use a data folder on a local disk: %w", lock.Path(), err)
	}
	return func() {
		_ = os.Remove(f.file(ownerFile)) // a leftover is known to be stale
		_ = lock.Unlock()
	}, nil
}

// write replaces a file all at once, with one that only its owner can read.
func (f Folder) write(name, line string) error {
	temp, err := os.CreateTemp(string(f), name+".*")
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
