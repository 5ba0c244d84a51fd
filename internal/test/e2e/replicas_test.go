//go:build unix

package e2e

import (
	"context"
	"crypto/rand"
	"io"
	"iter"
	"net/http"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/steerway/steerway/client"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/test/pgtest"
)

const (
	// shortLease is for the tests of leases. A replica that is stalled for two
	// thirds of it may lose its turn, so the others have one that outlasts them.
	shortLease   = 6 * time.Second
	replicaToken = "one-token-for-every-replica-of-the-cluster"
)

// cluster is a database, and a model and a workspace that its replicas share.
type cluster struct {
	user
	ctx      context.Context
	model    *model
	database *pgtest.Server
	address  string
	// flags are given to each replica.
	flags []string
	lease time.Duration
}

func newCluster(t *testing.T) cluster { return newClusterOn(t, pgtest.Shared) }

// newClusterOn takes pgtest.New for a test that crashes the database.
func newClusterOn(t *testing.T, database func(testing.TB) *pgtest.Server) cluster {
	c := cluster{user: newUser(t), model: newModel(t, nil), database: database(t), lease: time.Hour}
	c.address = c.database.URL(t)
	c.user = c.with("STEERWAY_TOKEN=" + replicaToken).with("STEERWAY_DB=" + c.address)
	ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
	t.Cleanup(cancel)
	c.ctx = ctx
	return c
}

// replica is a server, and the session "s" as its clients have it.
type replica struct {
	server
	*client.Session
}

func (c cluster) join() replica {
	flags := c.model.flags("--data", c.t.TempDir(), "--lease", c.lease.String(), "--grace", patience.String(), "--auto-approve")
	name := rand.Text()
	s := c.with("PGAPPNAME=" + name).serve(append(flags, c.flags...)...)
	c.awaitListener(name)
	return replica{s, must(client.New(s.url, replicaToken)).Session("s")}
}

// awaitListener returns once a replica hears the others, which may be after it
// takes requests. Deltas that are sent before then do not reach it.
func (c cluster) awaitListener(name string) {
	conn := must(pgx.Connect(c.ctx, c.address))
	defer conn.Close(c.ctx)
	c.until("a replica listens", func() (listens bool) {
		const query = "SELECT count(*) > 0 FROM pg_stat_activity WHERE application_name = $1 AND state = 'idle' AND query LIKE 'LISTEN %'"
		return conn.QueryRow(c.ctx, query, name).Scan(&listens) == nil && listens
	})
}

func (c cluster) until(what string, holds func() bool) {
	c.t.Helper()
	poll := time.NewTicker(20 * time.Millisecond)
	defer poll.Stop()
	for ; !holds(); <-poll.C {
		if c.ctx.Err() != nil {
			c.t.Fatal("time ran out before " + what)
		}
	}
}

// ask makes one request, which the client would repeat after a 503.
func (c cluster) ask(of replica, method, path, body string) (status int, reply string) {
	c.t.Helper()
	req := must(http.NewRequestWithContext(c.ctx, method, of.url+path, strings.NewReader(body)))
	req.Header.Set("Authorization", "Bearer "+replicaToken)
	req.Close = true
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		c.t.Fatal(err)
	}
	defer resp.Body.Close()
	return resp.StatusCode, string(must(io.ReadAll(resp.Body)))
}

func (c cluster) readiness(of replica) int {
	status, _ := c.ask(of, http.MethodGet, "/readyz", "")
	return status
}

// awaitReady asks until the replica is ready: a database that is slow to answer
// counts as down.
func (c cluster) awaitReady(r replica) {
	c.t.Helper()
	c.until("a replica is ready", func() bool { return c.readiness(r) == http.StatusOK })
}

func (c cluster) sendNote(to replica) int {
	status, _ := c.ask(to, http.MethodPost, "/v1/sessions/s/messages", `{"id":"note","text":"a note","mode":"inject"}`)
	return status
}

// busy starts a turn on one replica before there is another, so it runs there.
func (c cluster) busy() (running, other replica, r *request) {
	running = c.join()
	must(running.Send(c.ctx, event.Message{ID: "task", Text: "task"}))
	r = c.model.next()
	return running, c.join(), r
}

// commanding returns once the turn is in a command that lasts until it is released.
func (c cluster) commanding() (running, other replica) {
	running, other, r := c.busy()
	r.command("echo once >> ran; echo began; " + untilReleased + "; echo released")
	c.awaitCall(must(client.New(running.url, replicaToken)), "s")
	return running, other
}

// finish ends the turn, whose command must have run once, with this result.
func (c cluster) finish(on replica, status event.CallStatus, result string) {
	c.t.Helper()
	r := c.model.next()
	contains(c.t, strings.Join(r.texts("tool"), "\n"), result)
	r.answer("Done.")
	equal(c.t, must(on.Wait(c.ctx, "task", event.UntilDone)).State, event.MessageCompleted)
	calls := must(on.Turn(c.ctx, 1)).Calls
	if len(calls) != 1 || calls[0].Status != status {
		c.t.Errorf("the calls are %+v, want one that is %s", calls, status)
	}
	equal(c.t, c.read("ran"), "once\n")
	equal(c.t, len(c.model.requests), 0)
}

func TestACommandOutlastsSeveralLeasesAndRunsOnce(t *testing.T) {
	c := newCluster(t)
	c.lease = shortLease
	_, other := c.commanding()
	time.Sleep(3 * shortLease) // the passing of time is what is tested
	must(other.Steer(c.ctx, "a steer"))
	c.write("release", "")
	c.finish(other, event.CallCompleted, "released")
}

func TestTheCommandOfALostReplicaIsUnknownAndNotRunAgain(t *testing.T) {
	for name, sig := range map[string]syscall.Signal{"killed": syscall.SIGKILL, "frozen": syscall.SIGSTOP} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			c.lease = shortLease
			running, other := c.commanding()
			running.signal(sig)
			c.finish(other, event.CallUnknown, "[unknown]")
			c.write("release", "")
		})
	}
}

func TestAStopAtOneReplicaEndsTheTurnOnAnother(t *testing.T) {
	c := newCluster(t)
	running, other, r := c.busy()
	logs := make(chan []event.Event)
	for _, node := range []replica{running, other} {
		go func() {
			var log []event.Event
			for e, err := range node.Events(c.ctx, 0) {
				if err == nil && e.Seq > 0 {
					log = append(log, e)
				}
				if _, ended := e.Body.(*event.TurnEnded); ended {
					break
				}
			}
			logs <- log
		}()
	}
	r.say("So far")
	equal(t, must(other.Interrupt(c.ctx, event.Stop{})).Outcome, event.Interrupted)

	// Nothing reads the frames of a stream that was closed, so they pile up.
	for full := false; !full; {
		select {
		case r.frames <- object{"delta": object{}}:
		case <-time.After(time.Second):
			full = true
		}
		if c.ctx.Err() != nil {
			t.Error("the model's stream is still open")
			break
		}
	}
	here, there := <-logs, <-logs
	equal(t, here, there)
	equal(t, here[len(here)-1].Body.Type(), "turn.ended")
	equal(t, here[len(here)-1].Seq, int64(len(here)))
}

func TestDeltasReachAWatcherOnAnotherReplica(t *testing.T) {
	c := newCluster(t)
	running, other, r := c.busy()
	watch := func(on replica) (sees func(event.DeltaKind, string)) {
		next, stop := iter.Pull2(on.Events(c.ctx, 0))
		t.Cleanup(stop)
		seen := map[event.DeltaKind]string{}
		return func(kind event.DeltaKind, want string) {
			t.Helper()
			for len(seen[kind]) < len(want) {
				e, err, more := next()
				if err != nil || !more {
					t.Fatalf("the stream ended with %v after %d bytes of %s", err, len(seen[kind]), kind)
				}
				if delta, is := e.Body.(*event.Delta); is {
					equal(t, delta.Offset, len(seen[delta.Kind]))
					seen[delta.Kind] += delta.Text
				}
			}
			equal(t, seen[kind], want)
		}
	}
	r.say("Before it joined. ")
	watch(running)(event.TextDelta, "Before it joined. ")
	sees := watch(other)
	sees(event.TextDelta, "Before it joined. ")

	long := strings.Repeat("€\n", 20_000) // many notifications, cut between characters
	r.say(long)
	sees(event.TextDelta, "Before it joined. "+long)
	r.command("echo once >> ran; echo began; " + untilReleased + "; echo released")
	sees(event.OutputDelta, "began\n")
	c.write("release", "")
	c.finish(other, event.CallCompleted, "released")
}

func TestSIGTERMHandsATurnOverWithNoUnknownCall(t *testing.T) {
	c := newCluster(t)
	c.lease = shortLease
	running, other := c.commanding()
	running.signal(syscall.SIGTERM).says(&running.stderr, "shutting down")
	c.until("the replica drains", func() bool { return c.readiness(running) == http.StatusServiceUnavailable }) // the notice comes just before
	c.awaitReady(other)
	equal(t, []int{c.sendNote(running), c.sendNote(other)}, []int{http.StatusAccepted, http.StatusOK})
	time.Sleep(2 * shortLease) // a replica that drains must keep its lease
	c.write("release", "")
	running.exits(0)
	c.finish(other, event.CallCompleted, "released")
}

func TestReplicasAnswer503WhileTheDatabaseIsDownAndHeal(t *testing.T) {
	c := newClusterOn(t, pgtest.New)
	c.lease = shortLease
	running, other := c.commanding()
	c.database.Crash(t)
	equal(t, c.readiness(other), http.StatusServiceUnavailable)
	equal(t, []int{c.sendNote(running), c.sendNote(other)}, []int{http.StatusServiceUnavailable, http.StatusServiceUnavailable})
	time.Sleep(shortLease) // an outage that outlasts the lease costs no call
	c.database.Start(t)
	equal(t, []int{c.sendNote(other), c.sendNote(running)}, []int{http.StatusAccepted, http.StatusOK})
	c.awaitReady(other)
	c.write("release", "")
	c.finish(other, event.CallCompleted, "released")
}

func TestTheBannerNamesTheDatabaseWithoutItsPassword(t *testing.T) {
	c := newCluster(t)
	url := strings.Replace(c.database.URL(t), "postgres@", "postgres:hush@", 1) + "&password=hush"
	s := c.with("STEERWAY_DB=" + url).with("STEERWAY_TOKEN=").serve()
	s.says(&s.stderr, "need the same token")
	said := s.signal(syscall.SIGTERM).exits(0).String()
	contains(t, said, `PostgreSQL "postgres" at `)
	equal(t, strings.Contains(said, "hush"), false)
}

func TestServeRefusesADatabaseThatItCannotUse(t *testing.T) {
	u := newUser(t)
	complaint := u.fails(1, "serve", "--addr", "127.0.0.1:0", "--db", "postgres://u:hush@/db?host="+t.TempDir())
	contains(t, complaint, "--db", "check that PostgreSQL is running")
	equal(t, strings.Contains(complaint, "hush"), false)
	equal(t, len(u.files()), 0)
}

func TestAStopEndsItsCommandWhileTheDatabaseIsDown(t *testing.T) {
	c := newClusterOn(t, pgtest.New)
	running := c.join()
	must(running.Send(c.ctx, event.Message{ID: "task", Text: "task"}))
	// Reading the pipe ends once no process has it open for writing.
	pipe := filepath.Join(c.dir, "alive")
	equal(t, syscall.Mkfifo(pipe, 0o600), nil)
	alive := must(syscall.Open(pipe, syscall.O_RDONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0))
	defer syscall.Close(alive)
	c.model.next().command("exec 3> alive; echo began; " + untilReleased)
	c.awaitCall(must(client.New(running.url, replicaToken)), "s")
	hasEnded := func() bool {
		n, err := syscall.Read(alive, make([]byte, 1))
		return n == 0 && err == nil
	}
	equal(t, hasEnded(), false)

	c.database.Crash(t)
	status, reply := c.ask(running, http.MethodPost, "/v1/sessions/s/interrupt", `{"id":"stop"}`)
	equal(t, status, http.StatusServiceUnavailable)
	contains(t, reply, "has ended what it was running")
	c.until("the command ends", hasEnded)
	c.database.Start(t)
	equal(t, must(running.Wait(c.ctx, "task", event.UntilDone)).Outcome, event.Interrupted)
	equal(t, len(c.model.requests), 0)
}
