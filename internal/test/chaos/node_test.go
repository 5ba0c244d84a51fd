//go:build unix

package chaos

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	random "math/rand/v2"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/machine"
	"github.com/steerway/steerway/provider/openai"
	"github.com/steerway/steerway/server"
	"github.com/steerway/steerway/store/postgres"
)

const (
	// nodeVariable makes the test binary a node. It holds a nodeConfig as JSON.
	nodeVariable = "STEERWAY_CHAOS_NODE"
	token        = "one-token-for-every-node-of-the-cluster"
	lease        = time.Second

	baitText   = "bait"   // asks for a call that never ends by itself
	reciteText = "recite" // asks for the text of every message in the request
	quickText  = "quick"  // begins a message that is answered at once
)

// nodeConfig is what a node is started with.
type nodeConfig struct {
	Database, Provider string // URLs
	limits
}

// limits are those that the greedy tenant runs into.
type limits struct{ Concurrency, PendingBytes, Streams int }

// A record is a line of the journal, a file that all nodes append to. It is what
// the outside world saw, whatever the database says.
type record struct {
	PID     int
	Owner   string `json:",omitempty"` // the process takes leases under this name
	Session string `json:",omitempty"`
	Call    string `json:",omitempty"` // the tool ran
	Key     string `json:",omitempty"`
	Doubled string `json:",omitempty"` // a model request held this message twice
}

// order is a tool's input.
type order struct {
	// Read is how many messages the model had when it asked for the call.
	Read int  `json:"read"`
	Bait bool `json:"bait"`
}

// world is the model and the tools of a node.
type world struct {
	journal *os.File
	// provider is the real adapter, so that the nodes back off as they do in production.
	provider steerway.Model
}

// serve is a node. It inherits its listener and the journal, and ends with its input.
func serve(encoded string) error {
	var config nodeConfig
	if err := json.Unmarshal([]byte(encoded), &config); err != nil {
		return err
	}
	listener, err := net.FileListener(os.NewFile(3, "listener"))
	if err != nil {
		return err
	}
	w := world{journal: os.NewFile(4, "journal")}
	if w.provider, err = openai.Compatible("scripted", openai.Options{BaseURL: config.Provider}); err != nil {
		return err
	}
	db, err := postgres.Open(context.Background(), config.Database)
	if err != nil {
		return err
	}
	var named sync.Once
	logger := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	rt, err := newRuntime(steerway.Config{
		Store: db, Lease: lease, Logger: logger,
		Limits: steerway.Limits{Concurrency: config.Concurrency, PendingBytes: config.PendingBytes},
		Agents: []steerway.Agent{{
			Model: w, ContextWindow: 1 << 30, // a summary would hide messages from the audit
			Tools: []steerway.Tool{
				steerway.NewTool("pay", "Pays, for good.", event.Irreversible, w.act),
				steerway.NewTool("edit", "Changes a file.", event.Write, w.act),
			},
		}},
		Observe: func(_, _ string, e event.Event) {
			if taken, ok := e.Body.(*event.LeaseTaken); ok {
				named.Do(func() { w.note(record{Owner: taken.Owner}) })
			}
		},
	})
	if err != nil {
		return err
	}
	handler, err := server.New(rt, server.Options{Token: token, Streams: config.Streams, Logger: logger})
	if err != nil {
		return err
	}
	go func() { panic(http.Serve(listener, handler)) }()
	fmt.Println("ready")
	_, err = io.Copy(io.Discard, os.Stdin)
	return errors.Join(err, rt.Close())
}

// newRuntime tries again, as a supervisor would, if the first renewal outlasts the
// lease. That is short here, and the renewal has to connect to a busy database.
func newRuntime(config steerway.Config) (*steerway.Runtime, error) {
	for {
		if rt, err := steerway.New(config); !errors.Is(err, context.DeadlineExceeded) {
			return rt, err
		}
	}
}

// note makes one write, so that no kill and no other node can split the line.
func (w world) note(r record) {
	r.PID = os.Getpid()
	if err := json.NewEncoder(w.journal).Encode(r); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// Generate passes the request to the provider. Once that has admitted it, Generate
// answers a message with a call half of the time, and a result with words.
func (w world) Generate(ctx context.Context, req steerway.Request, emit func(steerway.Chunk)) (event.Reply, error) {
	if strings.HasPrefix(req.History[len(req.History)-1].Text, quickText) {
		return event.Reply{Text: "Done."}, nil
	}
	if _, err := w.provider.Generate(ctx, req, func(steerway.Chunk) {}); err != nil {
		return event.Reply{}, err
	}
	var texts []string
	seen := make(map[string]bool, len(req.History))
	for _, entry := range req.History {
		if entry.Role != event.UserRole {
			continue
		}
		text := unpadded(entry.Text)
		if seen[text] {
			w.note(record{Session: req.Session, Doubled: text})
		}
		seen[text], texts = true, append(texts, text)
	}
	last := req.History[len(req.History)-1]
	if seen[reciteText] {
		return event.Reply{Text: strings.Join(texts, " ")}, nil
	}
	reply, longest := event.Reply{Text: "Working."}, 400*time.Millisecond
	emit(steerway.Chunk{Text: reply.Text})
	if bait := last.Text == baitText; bait || last.Role == event.UserRole && random.N(2) == 0 {
		input, err := json.Marshal(order{Read: len(texts), Bait: bait})
		if err != nil {
			return event.Reply{}, err
		}
		call := event.Call{ID: rand.Text(), Tool: "pay", Input: input}
		if !bait && random.N(2) == 0 {
			call.Tool = "edit"
		}
		emit(steerway.Chunk{Call: &steerway.CallChunk{ID: call.ID, Tool: call.Tool, Input: string(input)}})
		reply.Calls = []event.Call{call}
		if !bait && random.N(4) == 0 {
			longest = 3 * machine.SteerGrace // long enough for a steer to cut the reply
		}
	}
	return reply, pause(ctx, random.N(longest))
}

// act has its effect first, then stays in flight for faults to hit.
func (w world) act(ctx context.Context, call *steerway.Call, in order) (string, error) {
	w.note(record{Session: call.Session, Call: call.ID, Key: call.Key})
	if in.Bait {
		<-ctx.Done()
		return "", ctx.Err()
	}
	return "done", pause(ctx, random.N(400*time.Millisecond))
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
