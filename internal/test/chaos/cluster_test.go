//go:build unix

package chaos

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/steerway/steerway/client"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/test/pgtest"
)

type cluster struct {
	t        *testing.T
	database *pgtest.Server
	standby  *pgtest.Server
	provider *provider
	config   nodeConfig
	journal  *os.File
	nodes    []*node

	kills, freezes, crashes int
	// inDoubt counts the commits that the primary showed and its standby never got.
	inDoubt int64
	strikes []strike
}

// node keeps its socket from one process to the next, so that its port is never
// another program's, and requests that were given up on still arrive, late.
type node struct {
	*client.Client
	address string
	socket  *os.File
	process *exec.Cmd
	stderr  bytes.Buffer
}

type strike struct {
	pid int
	at  time.Time
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newCluster(t *testing.T, want size) *cluster {
	c := &cluster{t: t, database: pgtest.NewWithFsync(t), provider: newProvider(t, want.providerRate)}
	url := c.database.URL(t)
	c.standby = c.database.Standby(t)
	for _, server := range []*pgtest.Server{c.database, c.standby} {
		server.Await(t, "SELECT WHERE current_setting('fsync')::boolean")
	}
	c.config = nodeConfig{Database: c.standby.Before(url), Provider: c.provider.URL, limits: want.limits}
	c.journal = must(os.OpenFile(filepath.Join(t.TempDir(), "journal"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600))
	t.Cleanup(func() { c.journal.Close() })
	for range 3 {
		listener := must(net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}))
		address := listener.Addr().String()
		n := &node{Client: must(client.New(address, token)), address: address, socket: must(listener.File())}
		listener.Close()
		t.Cleanup(func() {
			c.end(n)
			n.socket.Close()
		})
		c.start(n)
		c.nodes = append(c.nodes, n)
	}
	return c
}

func (c *cluster) anyNode() *node { return c.nodes[rand.N(len(c.nodes))] }

func (c *cluster) start(n *node) {
	cmd := exec.Command(must(os.Executable()))
	cmd.Env = []string{nodeVariable + "=" + string(must(json.Marshal(c.config))), "GORACE=halt_on_error=1"}
	cmd.ExtraFiles = []*os.File{n.socket, c.journal}
	// If the test dies, the system hangs up on a frozen group that it leaves behind.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	n.stderr.Reset()
	cmd.Stderr = &n.stderr
	must(cmd.StdinPipe())
	stdout := must(cmd.StdoutPipe())
	if err := cmd.Start(); err != nil {
		c.t.Fatal(err)
	}
	n.process = cmd
	defer time.AfterFunc(time.Minute, func() { _ = cmd.Process.Kill() }).Stop()
	if !bufio.NewScanner(stdout).Scan() {
		c.t.Fatal("a node did not start")
	}
}

// end kills a node, which must not have ended by itself, as in a panic or a race.
func (c *cluster) end(n *node) {
	if n.process == nil {
		return
	}
	_ = n.process.Process.Kill() // its state tells the rest
	_ = n.process.Wait()
	if state := n.process.ProcessState; state.Exited() {
		said := n.stderr.Bytes()
		c.t.Errorf("a node ended by itself, with %v:\n%s", state, said[max(0, len(said)-16<<10):])
	}
	n.process = nil
}

func (c *cluster) signal(n *node, sig syscall.Signal) {
	if err := n.process.Process.Signal(sig); err != nil {
		c.t.Fatal(err)
	}
}

// plan alternates kills and freezes, with the crashes spread evenly among them.
// Only the first kill and the first freeze are aimed: the rest hit what they hit.
func (c *cluster) plan(load *traffic, strikes, crashes int) []func() {
	var faults []func()
	for i := range strikes {
		hit := []func(*node, func()){c.kill, c.freeze}[i%2]
		faults = append(faults, func() {
			victim, meanwhile := c.anyNode(), func() {}
			if i < 2 {
				victim, meanwhile = c.bait(load, fmt.Sprint(load.prefix, "bait", i))
			}
			c.strikes = append(c.strikes, strike{victim.process.Process.Pid, time.Now()})
			hit(victim, meanwhile)
		})
	}
	for i := crashes; i > 0; i-- {
		faults = slices.Insert(faults, strikes*i/(crashes+1), c.crash)
	}
	return faults
}

func (c *cluster) kill(n *node, meanwhile func()) {
	c.kills++
	c.end(n)
	meanwhile()
	c.start(n)
}

func (c *cluster) freeze(n *node, meanwhile func()) {
	c.freezes++
	c.signal(n, syscall.SIGSTOP)
	time.Sleep(lease + rand.N(2*lease)) // it wakes before, during or after the takeover
	meanwhile()
	c.signal(n, syscall.SIGCONT)
}

func (c *cluster) crash() {
	c.crashes++
	c.database.Crash(c.t)
	time.Sleep(rand.N(2 * lease)) // some outages outlast the lease
	c.database.Start(c.t)
}

// failOver loses the primary at the worst time: its standby has been away, and it shows
// commits that only it has. The standby then runs as the primary, with none of its own.
func (c *cluster) failOver() {
	c.standby.Crash(c.t)
	// That is long enough for senders to repeat themselves at another node.
	for began := time.Now(); time.Since(began) < lease || c.inDoubt == 0; time.Sleep(50 * time.Millisecond) {
		if time.Since(began) > time.Minute {
			c.t.Fatal("no commit waited for the standby")
		}
		c.inDoubt += c.database.CancelWaitsForStandby(c.t)
	}
	c.database.Crash(c.t)
	c.standby.Start(c.t)
	c.standby.Promote(c.t)
	c.database, c.standby = c.standby, nil
}

// bait returns a node that is inside an irreversible call, and a wait for the
// others to finish that turn without it.
func (c *cluster) bait(load *traffic, session string) (victim *node, takenOver func()) {
	load.send(session, event.Message{ID: baitText, Text: baitText})
	load.until("the call of "+session, func() bool {
		for _, r := range c.records() {
			for _, n := range c.nodes {
				if r.Session == session && r.PID == n.process.Process.Pid {
					victim = n
				}
			}
		}
		// On a starved machine the lease can run out before the call has begun.
		if victim == nil && load.info(session).Status == event.Idle {
			victim = c.anyNode()
		}
		return victim != nil
	})
	return victim, func() {
		load.until("the takeover of "+session, func() bool { return load.info(session).Status == event.Idle })
	}
}

func (c *cluster) records() (all []record) {
	for line := range bytes.Lines(must(os.ReadFile(c.journal.Name()))) {
		if !bytes.HasSuffix(line, []byte("\n")) {
			break // it is being written
		}
		var r record
		if err := json.Unmarshal(line, &r); err != nil {
			c.t.Fatalf("the journal has %q: %v", line, err)
		}
		all = append(all, r)
	}
	return all
}
