package main

import (
	"bytes"
	"context"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/steerway/steerway/bench/internal/measure"
	"github.com/steerway/steerway/store"
)

// The floor's events are the text of a message, or else one byte.
var (
	messageEvent = []byte(measure.Text)
	stepEvent    = []byte("-")
	resultEvent  = []byte("r")
	stopEvent    = []byte("s")
)

var errFloorConflict = errors.New("the floor lost a compare-and-set")

// floor is what the disk and the database cost by themselves: group commits, in
// each of which a session has one compare-and-set and one event. A send, a wake
// and a stop take one, and a step two. It decides, encodes and looks up nothing.
type floor struct {
	agent *measure.Agent
	// store makes the tables and reads them back, so they are always Steerway's.
	store    store.Store
	writer   floorWriter
	sessions sync.Map
	logs     atomic.Int64

	writing  sync.Mutex
	lastSize int // guarded by writing

	mu   sync.Mutex
	open *group
}

type floorWriter interface {
	create(ctx context.Context, id string, log int64) error
	// commit adds each event to its log, which must have the seq that it expects.
	commit(appends []floorAppend) error
	close() error
}

type floorAppend struct {
	session *floorSession
	event   []byte
}

type floorSession struct {
	log, seq int64
	tail     int64 // SQLite's latest row of the log
	ended    chan error
	calls    context.Context
	endCalls context.CancelFunc
}

type group struct {
	appends []floorAppend
	done    chan struct{}
	err     error
}

func openFloor(ctx context.Context, db database, agent *measure.Agent) (_ measure.System, err error) {
	f := &floor{agent: agent}
	if f.store, err = db.open(ctx); err != nil {
		return nil, err
	}
	if db.Store == onSQLite {
		f.writer, err = openSQLiteFloor(db.Address)
	} else {
		f.writer, err = openPostgresFloor(ctx, db.Address)
	}
	if err != nil {
		return nil, errors.Join(err, f.store.Close())
	}
	return f, nil
}

// append joins the open group. Whoever opened it commits it, so that a lone
// sender waits for no other goroutine.
func (f *floor) append(s *floorSession, event []byte) error {
	f.mu.Lock()
	g := f.open
	leads := g == nil
	if leads {
		g = &group{done: make(chan struct{})}
		f.open = g
	}
	g.appends = append(g.appends, floorAppend{s, event})
	f.mu.Unlock()
	if !leads {
		<-g.done
		return g.err
	}

	f.writing.Lock()
	defer f.writing.Unlock()
	f.gather(g)
	g.err, f.lastSize = f.writer.commit(g.appends), len(g.appends)
	for _, a := range g.appends {
		a.session.seq++
	}
	close(g.done)
	return g.err
}

// gather closes g once those whom the last commit released have had the
// processor. Otherwise they would split into two groups that take turns.
func (f *floor) gather(g *group) {
	const quietYields = 20
	f.mu.Lock()
	defer f.mu.Unlock()
	for size, quiet := 0, 0; quiet < quietYields && max(f.lastSize, len(g.appends)) > 1; quiet++ {
		if len(g.appends) > size {
			size, quiet = len(g.appends), 0
		}
		f.mu.Unlock()
		runtime.Gosched()
		f.mu.Lock()
	}
	f.open = nil
}

func (f *floor) session(id string) *floorSession {
	s, _ := f.sessions.Load(id)
	return s.(*floorSession)
}

func (f *floor) Create(ctx context.Context, session string) error {
	s := &floorSession{log: f.logs.Add(1), ended: make(chan error, 1)}
	s.calls, s.endCalls = context.WithCancel(context.Background())
	f.sessions.Store(session, s)
	f.writing.Lock()
	defer f.writing.Unlock()
	return f.writer.create(ctx, session, s.log)
}

func (f *floor) Accept(_ context.Context, session, _ string) error {
	return f.append(f.session(session), messageEvent)
}

func (f *floor) Start(_ context.Context, session, _ string) error {
	s := f.session(session)
	err := f.append(s, messageEvent)
	if err == nil {
		go func() { s.ended <- f.turn(session, s) }()
	}
	return err
}

func (f *floor) turn(session string, s *floorSession) error {
	for {
		call := f.agent.Model(session)
		if err := f.append(s, stepEvent); !call || err != nil {
			return err
		}
		if stopped := f.agent.Tool(s.calls, session) != nil; stopped {
			return nil
		}
		if err := f.append(s, resultEvent); err != nil {
			return err
		}
	}
}

func (f *floor) Wait(ctx context.Context, session, _ string) error {
	select {
	case err := <-f.session(session).ended:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (f *floor) Stop(_ context.Context, session string) error {
	s := f.session(session)
	defer s.endCalls()
	return f.append(s, stopEvent)
}

func (f *floor) Stored(ctx context.Context, session string) (t measure.Tally, err error) {
	events, err := f.store.Read(ctx, f.session(session).log, 0, unlimited, unlimited)
	for _, event := range events {
		t.Messages += count(bytes.Equal(event, messageEvent))
		t.Calls += count(bytes.Equal(event, resultEvent))
		t.Stopped = bytes.Equal(event, stopEvent)
	}
	return t, err
}

func (f *floor) Close() error {
	f.writing.Lock()
	defer f.writing.Unlock()
	return errors.Join(f.writer.close(), f.store.Close())
}
