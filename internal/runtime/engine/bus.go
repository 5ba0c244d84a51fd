package engine

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/steerway/steerway/store"
)

// A node says at every sweep that it is there, and if it has watchers, so this outlasts two lost notes.
const watchedFor = 3500 * time.Millisecond

// companyFor is long, as a node that is wrongly thought gone waits for its polls.
const companyFor = time.Minute

// A note is a message on the bus: one line of JSON, then a delta's text. Nodes
// ignore kinds that they do not know.
type note struct {
	Kind    string `json:"k"`
	Node    string `json:"n"`
	Session string `json:"s,omitempty"`
	Log     int64  `json:"l,omitempty"`
	Seq     int64  `json:"q,omitempty"`
	// Due is the agent of a changed session that needs a worker.
	Due string `json:"a,omitempty"`
	// For is how long a wayNote stands. One without it takes the last back.
	For time.Duration `json:"f,omitempty"`

	Lease string `json:"e,omitempty"`
	Delta *Piece `json:"d,omitempty"`
}

const (
	hereNote    = "here"    // another node listens
	changedNote = "changed" // the session's log has grown, or is gone
	watchNote   = "watch"   // somebody watches the session: send its deltas
	joinNote    = "join"    // the same, and send the text so far too
	wayNote     = "way"     // hold this tree's commits back, as another node's keep losing to them
	deltaNote   = "delta"   // of a stream that was open at Seq

	unplacedNote  = "unplaced"  // a worker sent this node a piece of the stream with no offset
	scatteredNote = "scattered" // it sent such pieces to several nodes
)

// A link is this node's end of the bus. A nil one sends nothing.
type link struct {
	bus  store.Bus
	node string
	// company is until when, in Unix nanoseconds, some other node is known to listen.
	company atomic.Int64

	mu sync.Mutex
	// watched says until when other nodes want each session's deltas.
	watched map[string]time.Time
}

func newLink(s store.Store) *link {
	bus, shared := s.(store.Bus)
	if !shared {
		return nil
	}
	l := &link{bus: bus, node: NewID(""), watched: map[string]time.Time{}}
	l.company.Store(time.Now().Add(1500 * time.Millisecond).UnixNano()) // until every other has swept
	return l
}

func (l *link) send(n note) {
	if l == nil {
		return
	}
	var text string
	if n.Node = l.node; n.Delta != nil {
		text, n.Delta.Text = n.Delta.Text, ""
	}
	line, _ := json.Marshal(n) // strings and numbers always encode
	l.bus.Publish(append(append(line, '\n'), text...))
}

// changed says nothing while the node is alone: a note costs PostgreSQL nearly as
// much as the commit did.
func (l *link) changed(head store.Head) {
	if l == nil || time.Now().UnixNano() > l.company.Load() {
		return
	}
	n := note{Kind: changedNote, Session: head.ID}
	if !head.Due.IsZero() && head.Owner == "" {
		n.Due = head.Agent
	}
	l.send(n)
}

func (l *link) isWatched(session string) bool {
	if l == nil {
		return false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return time.Now().Before(l.watched[session])
}

func (l *link) watch(session string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.watched[session] = time.Now().Add(watchedFor)
}

func (l *link) sweep() {
	if l == nil {
		return
	}
	l.send(note{Kind: hereNote})
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	maps.DeleteFunc(l.watched, func(_ string, until time.Time) bool { return now.After(until) })
}

// Listen acts on other nodes' notes until ctx ends. With no bus it returns at once.
func (e *Engine) Listen(ctx context.Context) {
	if e.link == nil {
		return
	}
	var catchingUp sync.WaitGroup
	defer catchingUp.Wait()
	e.link.bus.Listen(ctx, func(message []byte) {
		line, text, _ := bytes.Cut(message, []byte("\n"))
		var n note
		if message == nil {
			e.link.send(note{Kind: hereNote}) // the next sweep covers what was missed
		}
		if json.Unmarshal(line, &n) != nil || n.Node == e.link.node {
			return
		}
		e.link.company.Store(time.Now().Add(companyFor).UnixNano())
		if n.Kind == watchNote || n.Kind == joinNote {
			e.link.watch(n.Session)
		}
		f := e.feedInUse(n.Session)
		switch {
		case n.Kind == changedNote:
			if t := e.treeToCatchUp(n.Session); t != nil {
				catchingUp.Go(func() { t.catchUp(ctx) })
			}
			if n.Due != "" {
				e.Due(n.Due)
			}
		case n.Kind == wayNote:
			e.noteWay(n)
		case f == nil:
		case n.Kind == watchNote || n.Kind == joinNote:
			f.relay(n.Kind == joinNote)
		case n.Delta == nil || n.Log != f.log:
		case n.Kind == deltaNote:
			n.Delta.Text = string(text)
			f.receive(n)
		case n.Kind == unplacedNote || n.Kind == scatteredNote:
			f.noteScatter(n)
		}
	})
}

func (e *Engine) feedInUse(session string) *Feed {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.feeds[session]
}
