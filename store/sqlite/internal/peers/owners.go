package peers

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"strings"
	"time"
)

// forgetAfter is how long after its expiry an owner's file is removed.
const forgetAfter = time.Minute

// ownerKey is the end of the names of an owner's files. An owner's own name may
// be any text.
func ownerKey(owner string) string {
	sum := sha256.Sum256([]byte(owner))
	return hex.EncodeToString(sum[:16]) + ownerSuffix
}

// Renew keeps an owner alive for ttl, or until this peer ends. The expiry is the
// modification time of an empty file, which changes atomically and waits neither
// for the disk nor for a commit. A ttl of 0 ends the owner, whoever renewed it.
func (p *Peer) Renew(owner string, ttl time.Duration) error {
	p.mu.RLock()
	defer p.mu.RUnlock()
	if p.left {
		return fs.ErrClosed
	}
	key := ownerKey(owner)
	if ttl <= 0 {
		return p.end(key)
	}
	file, expiry := p.path(p.id+"."+key), now().Add(ttl)
	err := os.Chtimes(file, expiry, expiry)
	if errors.Is(err, fs.ErrNotExist) {
		if err = os.WriteFile(file, nil, 0o600); err == nil {
			err = os.Chtimes(file, expiry, expiry)
		}
	}
	return err
}

func (p *Peer) end(key string) error {
	entries, err := os.ReadDir(p.folder)
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), key) {
			if err := os.Remove(p.path(entry.Name())); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
	return err
}

// Owners is a set of live owners.
type Owners map[string]bool

// Has reports whether the owner is in the set.
func (o Owners) Has(owner string) bool { return o[ownerKey(owner)] }

// Owners returns the owners that a live peer has renewed and that have not expired.
func (p *Peer) Owners() (Owners, error) {
	entries, err := os.ReadDir(p.folder)
	if err != nil {
		return nil, err
	}
	owners, livePeers := Owners{}, map[string]bool{p.id: true}
	for _, entry := range entries {
		id, key, _ := strings.Cut(entry.Name(), ".")
		if !strings.HasSuffix(key, ownerSuffix) {
			continue
		}
		if _, known := livePeers[id]; !known {
			if livePeers[id], err = p.isAlive(id); err != nil {
				return nil, err
			}
		}
		left, err := p.timeLeft(entry.Name())
		if err != nil {
			return nil, err
		}
		if left > 0 && livePeers[id] {
			owners[key] = true
		} else if left < -forgetAfter && id == p.id {
			p.forget(entry.Name())
		}
	}
	return owners, nil
}

// timeLeft returns how long an owner's file is still valid, or 0 if it is gone.
func (p *Peer) timeLeft(name string) (time.Duration, error) {
	info, err := os.Stat(p.path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	return info.ModTime().Sub(now()), nil
}

// forget removes one of this peer's owner files, unless it has just been renewed.
func (p *Peer) forget(name string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if left, _ := p.timeLeft(name); left < 0 {
		_ = os.Remove(p.path(name)) // An expired file means nothing.
	}
}
