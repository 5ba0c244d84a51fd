package cluster

import (
	"maps"
	"time"

	"github.com/steerway/steerway/internal/runtime/feed"
	"github.com/steerway/steerway/store"
)

// A node with watchers asks for deltas every second, so watchedFor outlasts two lost notes.
const watchedFor = 3500 * time.Millisecond

var _ feed.Relay = (*Node)(nil)

// IsWatched implements [feed.Relay].
func (n *Node) IsWatched(session string) bool {
	if n == nil {
		return false
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	return time.Now().Before(n.watched[session])
}

// AskForDeltas implements [feed.Relay].
func (n *Node) AskForDeltas(session string, fromStart bool) {
	if n == nil {
		return
	}
	if fromStart {
		n.send(note{Kind: joinNote, Session: session})
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.wanted = append(n.wanted, session)
}

// renewWatches sends what AskForDeltas has gathered, with many sessions in each note.
func (n *Node) renewWatches() {
	n.mu.Lock()
	wanted := n.wanted
	n.wanted = nil
	n.mu.Unlock()
	for len(wanted) > 0 {
		count := 1
		for size := len(wanted[0]); count < len(wanted) && size < store.MaxBusMessage/2; count++ {
			size += len(wanted[count]) + len(`"",`)
		}
		n.send(note{Kind: watchNote, Sessions: wanted[:count]})
		wanted = wanted[count:]
	}
}

// SendPiece implements [feed.Relay].
func (n *Node) SendPiece(p feed.RemotePiece) { n.sendPiece(deltaNote, p) }

// SendUnplaced implements [feed.Relay].
func (n *Node) SendUnplaced(stream feed.RemotePiece, scattered bool) {
	kind := unplacedNote
	if scattered {
		kind = scatteredNote
	}
	n.sendPiece(kind, stream)
}

func (n *Node) sendPiece(kind string, p feed.RemotePiece) {
	n.send(note{Kind: kind, Session: p.Session, Log: p.Log, Seq: p.OpenAt, Lease: p.Lease, Delta: &p.Piece})
}

// receiveWatch notes that another node wants a session's deltas. The feed may be nil.
func (n *Node) receiveWatch(in note, f *feed.Feed) {
	n.mu.Lock()
	n.watched[in.Session] = time.Now().Add(watchedFor)
	n.mu.Unlock()
	if f != nil {
		f.RelayStreams(in.Kind == joinNote)
	}
}

// receivePiece passes a note about a stream on to the session's feed, which may be nil.
func receivePiece(in note, text string, f *feed.Feed) {
	if f == nil || in.Delta == nil || in.Log != f.Log() {
		return
	}
	p := feed.RemotePiece{Piece: *in.Delta, Session: in.Session, Lease: in.Lease, Log: in.Log, OpenAt: in.Seq}
	p.Text = text
	if in.Kind == deltaNote {
		f.Receive(p)
	} else {
		f.ReceiveUnplaced(p, in.Kind == scatteredNote)
	}
}

// forgetWatchers drops the sessions whose deltas no node has asked for lately.
func (n *Node) forgetWatchers() {
	n.mu.Lock()
	defer n.mu.Unlock()
	now := time.Now()
	maps.DeleteFunc(n.watched, func(_ string, until time.Time) bool { return now.After(until) })
}
