//go:build unix

package chaos

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/steerway/steerway/client"
	"github.com/steerway/steerway/event"
)

var changeTurns = flag.Int("turns", 600, "turns whose changes a reader follows from node to node")

// slowCommits holds some commits back after their changes have drawn their numbers, so that
// later commits overtake them.
const slowCommits = `CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
		PERFORM pg_sleep(random() / 5); RETURN NULL; END $$;
	CREATE CONSTRAINT TRIGGER stall AFTER INSERT ON steerway_new_changes INITIALLY DEFERRED
		FOR EACH ROW WHEN (NEW.arrival % 200 = 0) EXECUTE FUNCTION stall()`

// A mark is what a change and its event have in common.
type mark struct {
	seq  int64
	kind string
}

// A rover reads the changes, and moves to another node every few hundred milliseconds.
type rover struct {
	moves, ended atomic.Int64

	mu        sync.Mutex
	cursor    string
	bySession map[string][]mark
}

func (r *rover) roam(ctx context.Context, c *cluster) {
	for at := 0; ctx.Err() == nil; at = (at + 1 + rand.N(len(c.nodes)-1)) % len(c.nodes) {
		stay, leave := context.WithTimeout(ctx, 50*time.Millisecond+rand.N(500*time.Millisecond))
		for change, err := range c.nodes[at].Changes(stay, event.ChangeQuery{After: r.cursor}) {
			if err == nil {
				r.take(change)
			} else if stay.Err() == nil && !errors.Is(err, event.ErrUnavailable) {
				c.t.Errorf("following the changes: %v", err)
				leave()
				return
			}
		}
		leave()
		r.moves.Add(1)
	}
}

func (r *rover) take(c event.FleetChange) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.cursor = c.Cursor; c.Type != event.FleetCheckpoint {
		r.bySession[c.Session] = append(r.bySession[c.Session], mark{c.Seq, c.Type})
	}
	if c.Type == event.FleetTurnEnded {
		r.ended.Add(1)
	}
}

func (r *rover) of(session string) []mark {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.bySession[session])
}

// marksInLog returns what the changes of a session must be.
func (l *traffic) marksInLog(session string) (marks []mark) {
	last, after := l.info(session).Seq, int64(0)
	l.try(session, func(ctx context.Context, s *client.Session) error {
		for e, err := range s.Events(ctx, after) {
			if err != nil {
				return err
			}
			if slices.Contains(event.FleetTypes(), e.Body.Type()) {
				marks = append(marks, mark{e.Seq, e.Body.Type()})
			}
			if after = max(after, e.Seq); after == last {
				break
			}
		}
		return nil
	})
	return marks
}

func TestAReaderThatMovesBetweenNodesGetsEveryChangeInOrder(t *testing.T) {
	turns := max(*changeTurns, 1)
	sessions, kills, within := (turns+49)/50, 3+turns/2000, 3*time.Minute+time.Duration(turns)*20*time.Millisecond
	ctx, cancel := context.WithTimeout(t.Context(), within)
	defer cancel()
	c := newCluster(t, shortForm)
	admin := must(pgx.Connect(ctx, c.config.Database+"&target_session_attrs=read-write"))
	defer admin.Close(ctx)
	must(admin.Exec(ctx, slowCommits))
	load := newTraffic(ctx, c, "s", sessions)
	defer load.stop()

	r := &rover{cursor: event.FromStart, bySession: map[string][]mark{}}
	load.running.Go(func() { r.roam(load.ctx, c) })
	var sending sync.WaitGroup
	var sent atomic.Int64
	defer sending.Wait()
	defer load.cancel()
	for range senders {
		sending.Go(func() {
			for n := int(sent.Add(1)); n <= turns; n = int(sent.Add(1)) {
				load.send(fmt.Sprint(load.prefix, n%sessions), event.Message{ID: fmt.Sprint("m", n), Text: fmt.Sprint(quickText, n)})
			}
		})
	}
	for i := range kills {
		load.until("the next kill", func() bool { return int(sent.Load()) > turns*(i+1)/(kills+1) })
		c.kill(c.anyNode(), func() {})
	}
	load.until("the reader to hear of every turn's end", func() bool { return int(r.ended.Load()) >= turns })

	var changes int
	for i := range sessions {
		session := fmt.Sprint(load.prefix, i)
		want, got := load.marksInLog(session), r.of(session)
		if !slices.Equal(got, want) {
			t.Fatalf("session %s has the changes %v, and its log %v", session, got, want)
		}
		changes += len(got)
	}
	if changes != sessions+2*turns {
		t.Errorf("%d changes are not those of %d sessions and %d turns", changes, sessions, turns)
	}
	t.Logf("%d changes of %d turns, through %d kills and %d moves of the reader", changes, turns, c.kills, r.moves.Load())
}
