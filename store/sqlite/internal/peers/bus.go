package peers

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"path/filepath"
	"sync"
	"time"

	"github.com/steerway/steerway/store"
)

const (
	// maxQueued messages, so about 4 MiB, may wait for each listener and each other peer.
	maxQueued = 1024
	// maxSocketPath is the longest address of a Unix socket that macOS takes.
	maxSocketPath = 103
	// A frame is a message behind its length, which takes lengthSize bytes.
	lengthSize = 2

	acceptAgainAfter = 250 * time.Millisecond
	// flushWithin bounds how long a peer that leaves waits for one that does not read.
	flushWithin = 100 * time.Millisecond
)

// Bus is a [store.Bus] over Unix sockets. A peer that joins connects to each of
// the others, and a connection lasts until one of its ends does, so nothing polls.
// No message touches the disk.
type Bus struct {
	socket net.Listener
	closed chan struct{}
	busy   sync.WaitGroup

	// listeners has a queue for each call of Listen, and remotes one for each other peer.
	listeners, remotes queues
}

// queues is a set of queues of frames.
type queues struct {
	mu  sync.Mutex
	set map[chan []byte]bool
}

func (q *queues) add() (queue chan []byte, remove func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.set == nil {
		q.set = map[chan []byte]bool{}
	}
	queue = make(chan []byte, maxQueued)
	q.set[queue] = true
	return queue, func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		delete(q.set, queue)
	}
}

// offer adds a frame to each queue that has room.
func (q *queues) offer(frame []byte) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for queue := range q.set {
		select {
		case queue <- frame:
		default:
		}
	}
}

// Publish implements [store.Bus].
func (b *Bus) Publish(message []byte) {
	if len(message) > store.MaxBusMessage {
		return
	}
	frame := binary.BigEndian.AppendUint16(make([]byte, 0, lengthSize+len(message)), uint16(len(message)))
	frame = append(frame, message...)
	b.listeners.offer(frame)
	b.remotes.offer(frame)
}

// Listen implements [store.Bus]. It also returns when the peer leaves.
func (b *Bus) Listen(ctx context.Context, receive func(message []byte)) {
	queue, remove := b.listeners.add()
	defer remove()
	receive(nil)
	for {
		select {
		case frame := <-queue:
			receive(append([]byte{}, frame[lengthSize:]...)) // Other queues have the same frame.
		case <-ctx.Done():
			return
		case <-b.closed:
			return
		}
	}
}

// connect listens on the socket own, and dials the others. A failure, as on a file
// system that has no sockets, only loses messages, which a bus may do.
func (b *Bus) connect(folder, own string, others []string) {
	connectIn := func(folder string) {
		if socket, err := net.ListenUnix("unix", &net.UnixAddr{Name: filepath.Join(folder, own)}); err == nil {
			socket.SetUnlinkOnClose(false) // A short path leads elsewhere by then.
			b.socket = socket
			b.busy.Go(b.accept)
		}
		for _, name := range others {
			if conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: filepath.Join(folder, name)}); err == nil {
				b.exchange(conn)
			}
		}
	}
	if len(filepath.Join(folder, own)) <= maxSocketPath {
		connectIn(folder)
	} else {
		withShortPath(folder, connectIn)
	}
}

func (b *Bus) accept() {
	for {
		conn, err := b.socket.Accept()
		switch {
		case err == nil:
			b.exchange(conn)
		case errors.Is(err, net.ErrClosed):
			return
		default:
			time.Sleep(acceptAgainAfter) // The process may be out of file descriptors.
		}
	}
}

// exchange starts to carry messages both ways, until either peer ends.
func (b *Bus) exchange(conn net.Conn) {
	queue, remove := b.remotes.add()
	hungUp := make(chan struct{})
	b.busy.Go(func() {
		defer close(hungUp)
		defer remove()
		b.receive(conn)
	})
	b.busy.Go(func() {
		defer conn.Close()
		b.send(conn, queue, hungUp)
	})
	b.busy.Go(func() {
		select {
		case <-b.closed:
			_ = conn.SetWriteDeadline(time.Now().Add(flushWithin)) // It fails only if conn is closed.
		case <-hungUp:
		}
	})
}

func (b *Bus) receive(conn net.Conn) {
	reader := bufio.NewReader(conn)
	for {
		length, err := reader.Peek(lengthSize)
		if err != nil || binary.BigEndian.Uint16(length) > store.MaxBusMessage {
			return
		}
		frame := make([]byte, lengthSize+binary.BigEndian.Uint16(length))
		if _, err := io.ReadFull(reader, frame); err != nil {
			return
		}
		b.listeners.offer(frame)
	}
}

// send writes all that has queued up at once. It does so a last time when this
// peer leaves, since a short command's last messages say that its turn is over.
func (b *Bus) send(conn net.Conn, queue chan []byte, hungUp chan struct{}) {
	for leaving := false; !leaving; {
		var frames net.Buffers
		select {
		case frame := <-queue:
			frames = append(frames, frame)
		case <-b.closed:
			leaving = true
		case <-hungUp:
			return
		}
		for range len(queue) {
			frames = append(frames, <-queue)
		}
		// A write fails only once either peer is leaving. The other one's last
		// messages may be unread, so it is for receive to hang up.
		_, _ = frames.WriteTo(conn)
	}
}

func (b *Bus) disconnect() {
	close(b.closed)
	if b.socket != nil {
		_ = b.socket.Close() // Nothing is buffered in a listener.
	}
	b.busy.Wait()
}
