package main

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
)

func middle(values []float64) float64 {
	slices.Sort(values)
	return values[len(values)/2]
}

// withUnserved gives a server the agent of the sessions that seed makes.
var withUnserved = serverSetup{config: "agents: {default: {}, unserved: {loop: external}}"}

// seed makes the sessions prefix+from to prefix+(to-1) through the library, which is far
// quicker than HTTP. With waiting, each has a message that starts a turn.
func seed(t *trial, prefix string, from, to int, waiting bool) {
	store, err := t.db.open(t.ctx)
	if err != nil {
		t.fail(err)
		return
	}
	rt, err := newRuntime(store, steerway.Agent{Name: "unserved", External: true})
	if err != nil {
		t.fail(err)
		return
	}
	t.each(to-from, 256, func(i int) {
		var err error
		if session := rt.Session(fmt.Sprint(prefix, from+i)); waiting {
			_, err = session.Followup(t.ctx, "go")
		} else {
			_, err = session.Configure(t.ctx, event.SettingsEdit{})
		}
		t.check(err)
	})
	t.check(rt.Close())
}

// recentSessions lists the latest sessions among few and among many, with the server's
// token, with that of the tenant who has nearly all, and with that of one who has the oldest.
func recentSessions(t *trial) {
	const page = 100
	few, many, lists := sized(t, 1000, 2*page), sized(t, 100_000, 3*page), sized(t, 300, 2)
	names := []string{"the server's token", "a large tenant", "a small tenant"}
	list := func(c caller) {
		if got := len(c.must("GET", "/v1/sessions?order=recent", nil).Sessions); got != page {
			t.fail(fmt.Errorf("a list has %d sessions", got))
		}
	}
	// costs returns the CPU of a list by each lister, and last the median send beside eight.
	costs := func(from, to int) (ms []float64) {
		seed(t, "a:", from, to, false)
		s := t.serve(withUnserved)
		defer s.kill()
		t.sleep(sized(t, t.settle, 0))
		for _, c := range []caller{s.caller, s.tenant("a"), s.tenant("b")} {
			ms = append(ms, s.cpuMilliseconds(func() { t.each(lists, 1, func(int) { list(c) }) })/float64(lists))
		}
		sends := make([]float64, sized(t, 100, 2))
		ctx, stop := context.WithCancel(t.ctx)
		t.each(9, 9, func(i int) {
			for i < 8 && ctx.Err() == nil {
				list(s.caller)
			}
			if i == 8 {
				t.each(len(sends), 1, func(j int) {
					sends[j] = milliseconds(func() { s.inject(fmt.Sprint("a:", from), fmt.Sprint("m", j), "hello") })
				})
				stop()
			}
		})
		stop()
		return append(ms, middle(sends))
	}
	seed(t, "b:", 0, page, false)
	small, large := costs(page, few), costs(few, many)
	for i := range small {
		figure := "a send beside eight listers"
		if i < len(names) {
			figure = "CPU of a list by " + names[i]
		}
		t.note(fmt.Sprintf("%s, at %d, ms", figure, few), small[i])
		t.timedAtMost(fmt.Sprintf("%s, at %d, ms", figure, many), large[i], 2*small[i])
	}
}

// work starts outside workers of the agent "external", which end any turn with one reply.
func work(s *serverProcess, workers int) {
	for range workers {
		s.t.background.Go(func() {
			for s.t.ctx.Err() == nil {
				lease := s.must("POST", "/v1/work", object{"agents": []string{"external"}, "wait": 60}).Lease
				if lease != "" {
					step := s.must("POST", "/v1/leases/"+lease+"/next", nil).Step
					s.must("POST", fmt.Sprintf("/v1/leases/%s/steps/%d/reply", lease, step), object{"text": "done"})
					s.try("POST", "/v1/leases/"+lease+"/next", nil)
				}
			}
		})
	}
}

// idleWorkers counts the statements in PostgreSQL's own log, beside one worker and one
// long-poll for a receipt, and then beside many of each.
func idleWorkers(t *trial) {
	conn, err := pgx.Connect(t.ctx, t.db.Address)
	if err != nil {
		t.fail(err)
		return
	}
	_, err = conn.Exec(t.ctx, "ALTER DATABASE "+conn.Config().Database+" SET log_statement = 'all'")
	t.check(err)
	t.check(conn.Close(t.ctx))
	statements := func(f func()) float64 {
		path := filepath.Join(t.dbs.server.dir, "log")
		start := len(t.read(path))
		f()
		log := t.read(path)
		log = log[min(start, len(log)):]
		return float64(strings.Count(log, "LOG:  statement: ") + strings.Count(log, "LOG:  execute "))
	}

	s := t.serve(serverSetup{})
	window := sized(t, 10*time.Second, 10*time.Millisecond)
	costs := func(from, to int) (turn, idle float64) {
		work(s, to-from)
		t.each(to-from, 64, func(i int) {
			session := fmt.Sprint("waits", from+i)
			s.inject(session, "m", "hello")
			t.background.Go(func() { s.must("GET", sessionPath(session)+"/messages/m?wait=done&timeout=300", nil) })
		})
		t.sleep(sized(t, t.settle, 0))
		idle = statements(func() { t.sleep(window) }) / window.Seconds()
		turns := make([]float64, sized(t, 9, 1))
		t.each(len(turns), 1, func(i int) {
			session := fmt.Sprint("turn", to, "-", i)
			s.must("PUT", sessionPath(session), object{"agent": "external"})
			turns[i] = statements(func() { s.turn(session, "go"); t.sleep(window / 50) })
		})
		return middle(turns), idle
	}
	many := sized(t, 1000, 5)
	turnBesideOne, idleOne := costs(0, 1)
	turnBesideMany, idleMany := costs(1, many)
	t.judge("statements of a turn beside 1 worker", turnBesideOne, "> 0", turnBesideOne > 0)
	t.timedAtMost(fmt.Sprintf("statements of a turn beside %d", many), turnBesideMany, 2*turnBesideOne)
	t.note("statements a second, 1 idle worker and long-poll", idleOne)
	t.timedAtMost(fmt.Sprintf("statements a second, %d of each", many), idleMany, 1.25*idleOne)
}

// unservedAgent leaves many turns to an agent that has no worker, beside the idle workers of another.
func unservedAgent(t *trial) {
	sessions := sized(t, 50_000, 20)
	seed(t, "s", 0, sessions, true)
	s := t.serve(withUnserved)
	s.must("GET", sessionPath(fmt.Sprint("s", sessions-1)), nil)
	work(s, 20)
	t.sleep(sized(t, t.settle, 0))
	window := sized(t, 20*time.Second, 10*time.Millisecond)
	t.timedAtMost("CPU, % of a core", 100*s.cpuMilliseconds(func() { t.sleep(window) })/float64(window.Milliseconds()), 5)
	s.must("PUT", sessionPath("served"), object{"agent": "external"})
	t.timedAtMost("a turn of the agent that has workers, ms", milliseconds(func() { s.turn("served", "go") }), 1000)
}
