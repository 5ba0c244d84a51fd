// Package peers lets the processes that share one SQLite file take turns, know
// which of them are alive, and send each other messages. All of it goes through
// one folder that only its owner can enter, and none of it outlives the processes:
//
//	write                locked by the peer whose turn it is to write
//	ID.peer              locked for as long as that peer lives
//	ID.sock              where that peer accepts the connections of later ones
//	ID.HASH.owner        an owner that the peer has renewed; see [Peer.Renew]
//	ID.HASH.owner.agents that owner's agents; see [Peer.Announce]
package peers

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/gofrs/flock"
)

const (
	peerSuffix   = ".peer"
	socketSuffix = ".sock"
	ownerSuffix  = ".owner"

	// idLength keeps the path of a socket short. It gives 60 random bits.
	idLength = 12
)

// Peer is one open store among those that share a file.
type Peer struct {
	Bus

	folder, id string
	// presence is the lock on ID.peer, which the system releases however the process ends.
	presence *flock.Flock
	// writeLock is held or waited for only with the one slot of writeSlot taken.
	writeLock *flock.Flock
	writeSlot chan struct{}

	// mu keeps Renew from adding a file once Leave has set left.
	mu   sync.RWMutex
	left bool
}

// New makes the folder if it is missing. The others see the peer once it has joined.
func New(folder string) (*Peer, error) {
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return nil, err
	}
	if err := os.Chmod(folder, 0o700); err != nil {
		return nil, err
	}
	p := &Peer{folder: folder, id: rand.Text()[:idLength], writeSlot: make(chan struct{}, 1)}
	p.presence, p.writeLock = flock.New(p.path(p.id+peerSuffix)), flock.New(p.path("write"))
	p.closed = make(chan struct{})
	return p, nil
}

func (p *Peer) path(name string) string { return filepath.Join(p.folder, name) }

// Exclusively runs f while no other peer runs such a function. It waits in the
// kernel, with no polling and no time limit, unless ctx ends.
func (p *Peer) Exclusively(ctx context.Context, f func() error) error {
	select {
	case p.writeSlot <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	release := func() {
		_ = p.writeLock.Unlock() // It fails only for a file that is not open.
		<-p.writeSlot
	}
	locked, err := p.writeLock.TryLock()
	if err == nil && !locked {
		// The system's wait cannot be cancelled, so a goroutine does it, and gives
		// the lock back if the caller has gone.
		result := make(chan error)
		go func() {
			select {
			case result <- p.writeLock.Lock():
			case <-ctx.Done():
				release()
			}
		}()
		select {
		case err = <-result:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	defer release()
	if err != nil {
		return err
	}
	return f()
}

// Join removes the files of dead peers, connects to the live ones, and reports
// whether there are none. It must run inside [Peer.Exclusively], so that no other
// peer is seen between making its file and locking it.
func (p *Peer) Join() (alone bool, err error) {
	entries, err := os.ReadDir(p.folder)
	if err != nil {
		return false, err
	}
	var sockets []string
	for _, entry := range entries {
		id, isPeer := strings.CutSuffix(entry.Name(), peerSuffix)
		if !isPeer {
			continue
		}
		if alive, err := p.isAlive(id); err != nil {
			return false, err
		} else if alive {
			sockets = append(sockets, id+socketSuffix)
		} else {
			p.removeFiles(id)
		}
	}
	if err := p.presence.Lock(); err != nil {
		return false, err
	}
	p.connect(p.folder, p.id+socketSuffix, sockets)
	return len(sockets) == 0, nil
}

// Leave ends the peer's connections and owners.
func (p *Peer) Leave() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.left = true
	p.disconnect()
	err := p.presence.Unlock()
	p.removeFiles(p.id)
	return err
}

// isAlive asks for a shared lock, so that two peers that ask at once do not take
// each other for the holder.
func (p *Peer) isAlive(id string) (bool, error) {
	probe := flock.New(p.path(id+peerSuffix), flock.SetFlag(os.O_RDONLY))
	free, err := probe.TryRLock()
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return !free, errors.Join(err, probe.Unlock())
}

// removeFiles ignores failures, since a dead peer's files mean nothing. ID.peer goes
// last: while it is there, the next Join tries again.
func (p *Peer) removeFiles(id string) {
	entries, _ := os.ReadDir(p.folder)
	for _, entry := range entries {
		if name := entry.Name(); strings.HasPrefix(name, id+".") && name != id+peerSuffix {
			_ = os.Remove(p.path(name))
		}
	}
	_ = os.Remove(p.path(id + peerSuffix))
}
