package peers

import (
	"errors"
	"io/fs"
	"os"
	"strings"
)

// agentsSuffix follows the name of an owner's file.
const agentsSuffix = ".agents"

// Announce records an owner's agents, and returns those of each other live owner.
func (p *Peer) Announce(owner string, agents []string) (others []string, err error) {
	own := ownerKey(owner)
	if err := p.writeIfChanged(p.id+"."+own+agentsSuffix, strings.Join(agents, "\n")); err != nil {
		return nil, err
	}
	alive, err := p.Owners()
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(p.folder)
	for _, entry := range entries {
		ownerFile, hasAgents := strings.CutSuffix(entry.Name(), agentsSuffix)
		if _, key, _ := strings.Cut(ownerFile, "."); !hasAgents || key == own || !alive[key] {
			continue
		}
		names, err := os.ReadFile(p.path(entry.Name()))
		if err != nil && !errors.Is(err, fs.ErrNotExist) { // its peer may just have left
			return nil, err
		}
		others = append(others, strings.Fields(string(names))...)
	}
	return others, err
}

func (p *Peer) writeIfChanged(name, text string) error {
	p.mu.RLock()
	defer p.mu.RUnlock()
	if p.left {
		return fs.ErrClosed
	}
	if old, err := os.ReadFile(p.path(name)); err == nil && string(old) == text {
		return nil
	}
	return os.WriteFile(p.path(name), []byte(text), 0o600)
}
