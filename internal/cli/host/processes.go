package host

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/gofrs/flock"
)

// processFolder has two files for each chat, run and acp that runs its own server:
// ID.json is its [Owner], and ID.lock is held for as long as that record is true.
const processFolder = "steerway.processes"

// HeldError refuses a session that another command is running.
type HeldError struct {
	Session string
	Holder  Owner
}

func (e *HeldError) Error() string {
	return fmt.Sprintf("session %s is open in another `steerway %s` (process %d), which runs it with its own settings; quit that first, or reach the session with `steerway send` and `steerway watch`",
		e.Session, e.Holder.Command, e.Holder.PID)
}

func rootOf(session string) string {
	root, _, _ := strings.Cut(session, "~")
	return root
}

func processFile(id, extension string) string { return filepath.Join(processFolder, id+extension) }

// processes returns the commands that have the folder open, oldest first, and the
// ids of the records that dead ones left. It changes nothing.
func (f Folder) processes() (live []Owner, stale []string, err error) {
	entries, err := os.ReadDir(f.file(processFolder))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, nil, f.unusable(err)
	}
	for _, entry := range entries {
		id, isLock := strings.CutSuffix(entry.Name(), ".lock")
		if !isLock {
			continue
		}
		switch owner, err := f.record(processFile(id, ".json"), processFile(id, ".lock")); {
		case errors.Is(err, ErrNoServer):
			stale = append(stale, id)
		case err != nil:
			return nil, nil, err
		default:
			live = append(live, owner)
		}
	}
	slices.SortFunc(live, func(a, b Owner) int { return cmp.Compare(a.Started, b.Started) })
	return live, stale, nil
}

// exclusively calls do while no other process of the folder is in such a call.
func (f Folder) exclusively(do func() error) error {
	if err := os.MkdirAll(f.file(processFolder), 0o700); err != nil {
		return f.unusable(err)
	}
	lock, err := f.lock(filepath.Join(processFolder, "mutex"))
	if err != nil {
		return err
	}
	defer lock.Close()
	return do()
}

// registration is this process's record in processFolder. A session is in the
// record of at most one live process, and only that process runs it.
type registration struct {
	folder Folder
	alive  *flock.Flock
	// roots has owner.Sessions, for a scheduler that must not wait for mu.
	roots sync.Map

	mu    sync.Mutex
	owner Owner
}

// register adds a record that has no session and no address yet, and removes those
// of dead processes.
func (f Folder) register(owner Owner) (*registration, error) {
	r := &registration{folder: f, owner: owner}
	return r, f.exclusively(func() error {
		_, stale, err := f.processes()
		if err != nil {
			return err
		}
		for _, id := range stale {
			f.removeProcess(id)
		}
		if r.alive, err = f.lock(processFile(owner.ID, ".lock")); err != nil {
			return err
		}
		if err = r.save(owner); err != nil {
			err = errors.Join(err, r.close())
		}
		return err
	})
}

func (f Folder) removeProcess(id string) {
	// A file that stays is known to be stale, since nobody holds its lock.
	_ = os.Remove(f.file(processFile(id, ".json")))
	_ = os.Remove(f.file(processFile(id, ".lock")))
}

func (r *registration) save(owner Owner) error {
	record, err := json.Marshal(owner)
	if err == nil {
		err = r.folder.write(processFile(owner.ID, ".json"), string(record))
	}
	if err == nil {
		r.owner = owner
	}
	return err
}

// announce replaces all of the record but its sessions.
func (r *registration) announce(owner Owner) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	owner.Sessions = r.owner.Sessions
	return r.save(owner)
}

// claim makes a session and its subagents this process's until it ends or releases them, unless
// check refuses. The error is a [*HeldError] if another process has the session.
func (r *registration) claim(session string, check func() error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.has(session) {
		return nil
	}
	return r.folder.exclusively(func() error {
		if err := r.folder.checkFree(session); err != nil {
			return err
		}
		if err := check(); err != nil {
			return err
		}
		owner := r.owner
		owner.Sessions = append(slices.Clip(owner.Sessions), rootOf(session))
		if err := r.save(owner); err != nil {
			return err
		}
		r.roots.Store(rootOf(session), true)
		return nil
	})
}

// checkFree returns a [*HeldError] if a live process has the session.
func (f Folder) checkFree(session string) error {
	live, _, err := f.processes()
	for _, other := range live {
		if other.has(session) {
			return &HeldError{session, other}
		}
	}
	return err
}

func (r *registration) has(session string) bool {
	_, found := r.roots.Load(rootOf(session))
	return found
}

// close frees the process's sessions. Nothing here may run them afterwards.
func (r *registration) close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	err := r.alive.Close()
	r.folder.removeProcess(r.owner.ID)
	return err
}
