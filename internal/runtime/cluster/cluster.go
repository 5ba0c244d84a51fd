// Package cluster is what the nodes of a shared store say to each other over its bus:
// that a session has changed, the text that is being streamed, and that one of them keeps
// losing its commits. The bus may lose anything, so no guarantee rests on this package.
//
// Begin with [Node.Listen], which acts on each kind of note.
package cluster

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"sync"
	"sync/atomic"
	"time"

	"github.com/steerway/steerway/internal/runtime/feed"
	"github.com/steerway/steerway/store"
)

// peersFor is how long a note shows that another node listens. It is long, as a node that
// is wrongly thought gone waits for its polls.
const peersFor = time.Minute

// A note is a message on the bus: one line of JSON, then a delta's text. Nodes
// ignore kinds that they do not know.
type note struct {
	Kind    string `json:"k"`
	Node    string `json:"n"`
	Session string `json:"s,omitempty"`
	Log     int64  `json:"l,omitempty"`
	Seq     int64  `json:"q,omitempty"`
	// Sessions are those of a watchNote.
	Sessions []string `json:"m,omitempty"`
	// Due is the agent of a changed session that needs a worker.
	Due string `json:"a,omitempty"`
	// Outbox says that the commit also added to the list of all sessions' changes.
	Outbox bool `json:"o,omitempty"`
	// For is how long a yieldNote stands. One without it takes the last back.
	For time.Duration `json:"f,omitempty"`

	Lease string      `json:"e,omitempty"`
	Delta *feed.Piece `json:"d,omitempty"`
}

const (
	hereNote    = "here"    // another node listens
	changedNote = "changed" // the session's log has grown, or is gone
	watchNote   = "watch"   // somebody still watches these sessions: send their deltas
	joinNote    = "join"    // somebody watches the session: send its text so far, and its deltas
	yieldNote   = "way"     // delay this tree's commits, as another node's keep losing to them
	deltaNote   = "delta"   // a piece of a stream that was open at Seq

	unplacedNote  = "unplaced"  // a worker sent this node a piece of the stream with no offset
	scatteredNote = "scattered" // it sent such pieces to several nodes
)

// Node is this process's end of the bus. A nil one sends and hears nothing.
type Node struct {
	bus store.Bus
	id  string
	// peersUntil is until when, in Unix nanoseconds, some other node is known to listen.
	peersUntil atomic.Int64

	mu sync.Mutex
	// watched says until when other nodes want each session's deltas.
	watched map[string]time.Time
	// wanted has the sessions whose deltas this node will ask for with its next announcement.
	wanted []string
}

// Join returns a node on a store's bus, or nil if the store has none.
func Join(s store.Store) *Node {
	bus, shared := s.(store.Bus)
	if !shared {
		return nil
	}
	n := &Node{bus: bus, id: rand.Text()[:16], watched: map[string]time.Time{}}
	n.peersUntil.Store(time.Now().Add(1500 * time.Millisecond).UnixNano()) // until every other has announced itself
	return n
}

func (n *Node) send(out note) {
	if n == nil {
		return
	}
	out.Node = n.id
	var text string
	if out.Delta != nil {
		text, out.Delta.Text = out.Delta.Text, ""
	}
	line, _ := json.Marshal(out) // strings and numbers always encode
	n.bus.Publish(append(append(line, '\n'), text...))
}

// Announce tells other nodes that this one listens. Call it about once a second.
func (n *Node) Announce() {
	if n != nil {
		n.send(note{Kind: hereNote})
		n.renewWatches()
		n.forgetWatchers()
	}
}

// HasPeers reports whether another node has been heard from lately.
func (n *Node) HasPeers() bool { return n != nil && time.Now().UnixNano() <= n.peersUntil.Load() }

// Changed tells other nodes of a commit. It says nothing while this node is alone, because
// a note costs PostgreSQL nearly as much as the commit did.
func (n *Node) Changed(head store.Head, outboxGrew bool) {
	if !n.HasPeers() {
		return
	}
	out := note{Kind: changedNote, Session: head.ID, Outbox: outboxGrew}
	if !head.Due.IsZero() && head.Owner == "" {
		out.Due = head.Agent
	}
	n.send(out)
}

// Listener is what a node acts on when it hears from another. No function may block.
type Listener struct {
	// Changed is told of a session that another node has written to.
	Changed func(session string)
	// Due is told of an agent for which another node has left a turn to run.
	Due func(agent string)
	// OutboxGrew is told that another node has stored a change.
	OutboxGrew func()
	// Feed returns a session's feed, or nil if nobody on this node has it open.
	Feed func(session string) *feed.Feed
	// Contention returns that of a tree, or nil if the tree is not in memory.
	Contention func(root string) *Contention
}

// Listen acts on other nodes' notes until ctx ends. With no bus it returns at once.
func (n *Node) Listen(ctx context.Context, l Listener) {
	if n == nil {
		return
	}
	n.bus.Listen(ctx, func(message []byte) {
		if message == nil {
			n.send(note{Kind: hereNote}) // the next sweep covers what was missed
		}
		line, text, _ := bytes.Cut(message, []byte("\n"))
		var in note
		if json.Unmarshal(line, &in) != nil || in.Node == n.id {
			return
		}
		n.peersUntil.Store(time.Now().Add(peersFor).UnixNano())
		switch in.Kind {
		case changedNote:
			l.Changed(in.Session)
			if in.Outbox {
				l.OutboxGrew()
			}
			if in.Due != "" {
				l.Due(in.Due)
			}
		case yieldNote:
			if c := l.Contention(in.Session); c != nil {
				c.askedBy(in.Node, in.For)
			}
		case watchNote:
			for _, in.Session = range in.Sessions {
				n.receiveWatch(in, l.Feed(in.Session))
			}
		case joinNote:
			n.receiveWatch(in, l.Feed(in.Session))
		case deltaNote, unplacedNote, scatteredNote:
			receivePiece(in, string(text), l.Feed(in.Session))
		}
	})
}
