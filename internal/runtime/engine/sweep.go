package engine

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/steerway/steerway/internal/machine"
	"github.com/steerway/steerway/internal/runtime/cluster"
	"github.com/steerway/steerway/internal/runtime/feed"
)

// Sweep frees what has not been used lately, and has the sessions in use catch up with
// what other nodes wrote to them. It waits for no tree.
func (e *Engine) Sweep(ctx context.Context) error {
	e.pacer.forgetIdle()
	feeds, seqs := map[string]*feed.Feed{}, map[string]int64{}
	for _, t := range e.treesInUse() {
		t.prune()
		t.mu.Lock()
		for id, f := range t.feeds {
			feeds[id] = f.Feed
		}
		t.mu.Unlock()
	}
	// A fixed order lets a simulated run be repeated.
	ids := slices.Sorted(maps.Keys(feeds))
	for _, id := range ids {
		feeds[id].AskForDeltas()
		seqs[id] = feeds[id].Seq()
	}
	e.node.Announce()
	for page := range slices.Chunk(ids, 500) {
		heads, err := e.heads(ctx, page)
		if err != nil {
			return err
		}
		for _, id := range page {
			// This node's own commits may have moved the feed on during the read.
			head, f, before := heads[id], feeds[id], seqs[id]
			if head.Seq > f.Seq() || head.Seq < before || head.Seq > 0 && head.Log != f.Log() {
				e.catchUp(id)
			}
		}
	}
	return nil
}

// treesInUse evicts the trees that have been idle for long enough, and returns those that have a user.
func (e *Engine) treesInUse() (inUse []*tree) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.evict()
	for _, t := range e.trees {
		if t.users.Load() > 0 {
			inUse = append(inUse, t)
		}
	}
	return inUse
}

// Listen acts on other nodes' notes until ctx ends. With no bus it returns at once.
func (e *Engine) Listen(ctx context.Context) {
	e.node.Listen(ctx, cluster.Listener{Changed: e.catchUp, Due: e.Due, OutboxGrew: e.OutboxGrew, Feed: e.feedInUse, Contention: e.contention})
}

// HasPeers reports whether other nodes share the store, as far as the bus tells.
func (e *Engine) HasPeers() bool { return e.node.HasPeers() }

// treeOf returns a session's tree, or nil if that is not in memory.
func (e *Engine) treeOf(session string) *tree {
	root, _, _ := strings.Cut(session, "~")
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.trees[root]
}

func (e *Engine) contention(root string) *cluster.Contention {
	if t := e.treeOf(root); t != nil {
		return &t.contention
	}
	return nil
}

func (e *Engine) feedInUse(session string) *feed.Feed {
	t := e.treeOf(session)
	if t == nil {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if f := t.feeds[session]; f != nil && f.users > 0 {
		return f.Feed
	}
	return nil
}

// catchUp has a session read what another node wrote to it, and so wakes whoever waits
// on it. It does not wait for that.
func (e *Engine) catchUp(session string) {
	t := e.treeOf(session)
	if t == nil {
		return
	}
	t.mu.Lock()
	isFirst := len(t.behind) == 0
	if !slices.Contains(t.behind, session) {
		t.behind = append(t.behind, session)
	}
	t.mu.Unlock()
	if isFirst {
		t.post(t.readBehind)
	}
}

// readBehind reads the sessions that are behind the store: at once if the tree is in use,
// and else with its next command, which is then spared a conflict.
func (t *tree) readBehind() {
	t.mu.Lock()
	behind := t.behind
	t.behind = nil
	t.mu.Unlock()
	behind = slices.DeleteFunc(behind, func(id string) bool { return t.sessions[id] == nil })
	if t.open == nil && t.flight == nil { // otherwise the commit finds it
		for _, id := range behind {
			t.sessions[id].distrust(false)
		}
	}
	for _, id := range behind {
		if t.engine.begin(t) == nil {
			// Any query is checked against the store. Its answer is of no use here.
			t.submit(&newOp(id, machine.GetPosition{}, refresh).op)
		}
	}
}
