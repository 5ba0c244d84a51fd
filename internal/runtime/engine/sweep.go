package engine

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/steerway/steerway/internal/machine"
)

// Sweep frees what has not been used lately, and has the sessions in use catch
// up with what other nodes wrote to them.
func (e *Engine) Sweep(ctx context.Context) error {
	e.link.sweep()
	e.mu.Lock()
	e.evict()
	feeds := slices.Collect(maps.Values(e.feeds))
	var inUse []*tree
	for _, t := range e.trees {
		if t.users > 0 {
			inUse = append(inUse, t)
		}
	}
	e.mu.Unlock()

	for _, f := range feeds {
		f.askForDeltas()
	}

	// A fixed order of reads lets a simulated run be repeated.
	slices.SortFunc(inUse, func(a, b *tree) int { return strings.Compare(a.root, b.root) })
	known := map[string]machine.Position{}
	var ids []string
	for _, t := range inUse {
		if err := t.lock(ctx); err != nil {
			return err
		}
		t.prune()
		for id, m := range t.members {
			if m.feed != nil {
				ids, known[id] = append(ids, id), machine.Position{Log: m.feed.log, Seq: m.stored}
			}
		}
		t.unlock()
	}
	slices.Sort(ids)
	for page := range slices.Chunk(ids, 500) {
		heads, err := e.heads(page)
		if err != nil {
			return err
		}
		for _, id := range page {
			if head, at := heads[id], known[id]; head.Seq != at.Seq || at.Seq > 0 && head.Log != at.Log {
				e.Refresh(ctx, id)
			}
		}
	}
	return nil
}

// Refresh has a session catch up with the store, and so wakes whoever waits on
// it. It does not wait for that.
func (e *Engine) Refresh(ctx context.Context, session string) {
	// Any query is checked against the store. Its answer is of no use here.
	_, _ = Do(ctx, e, session, machine.GetPosition{}, Options{Lazy: true, refreshes: true})
}

// treeToCatchUp notes that another node has written to a session, and returns its
// tree if that is in memory and nobody is yet on the way to it.
func (e *Engine) treeToCatchUp(session string) *tree {
	root, _, _ := strings.Cut(session, "~")
	e.mu.Lock()
	defer e.mu.Unlock()
	t := e.trees[root]
	if t == nil || slices.Contains(t.behind, session) {
		return nil
	}
	if t.behind = append(t.behind, session); len(t.behind) > 1 {
		return nil
	}
	return t
}

// catchUp reads what other nodes wrote: at once if the tree is in use, and else
// with its next command, which is then spared a conflict.
func (t *tree) catchUp(ctx context.Context) {
	e := t.engine
	t.mustLock()
	e.mu.Lock()
	behind, inUse := t.behind, t.users > 0
	t.behind = nil
	e.mu.Unlock()
	behind = slices.DeleteFunc(behind, func(id string) bool { return t.members[id] == nil })
	if t.open == nil && t.flight == nil { // otherwise the commit finds it
		for _, id := range behind {
			t.members[id].distrust(false)
		}
	}
	t.unlock()
	if !inUse {
		return
	}
	for _, id := range behind {
		e.Refresh(ctx, id)
	}
}

// prune drops the members that nothing refers to, so that a long-lived tree does
// not keep every subagent it ever had.
func (t *tree) prune() {
	if t.open != nil || t.flushing {
		return
	}
	pruned := false
	for id, m := range t.members {
		if time.Since(m.used) > linger && (m.feed == nil || m.feed.users == 0) {
			delete(t.members, id)
			pruned = true
		}
	}
	if pruned {
		t.wakeAll() // a waiter looks again, and so keeps its session watched
	}
}
