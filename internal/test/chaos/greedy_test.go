//go:build unix

package chaos

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/steerway/steerway/event"
)

// padding follows the id in a large message's text.
const padding = "."

func unpadded(text string) string { return strings.TrimRight(text, padding) }

// greedy is a tenant that takes all it can get: workers, commits, room in an inbox and streams.
type greedy struct {
	*traffic
	want size
	// greed ends when it should start nothing more. Its sends still get their receipts.
	greed  context.Context
	relent context.CancelFunc

	numbers, refusedMessages, refusedStreams atomic.Int64
}

func newGreedy(ctx context.Context, c *cluster, want size) *greedy {
	g := &greedy{traffic: newTraffic(ctx, c, "greedy", want.greedySessions), want: want}
	g.patience = 5 * lease // large messages take longer than a quiet sender waits
	g.greed, g.relent = context.WithCancel(g.ctx)
	return g
}

// begin returns once the tenant has woken all its sessions and has run into each limit.
func (g *greedy) begin() {
	g.repeat(g.hoard)
	g.until("the greedy tenant's inbox to fill", func() bool { return g.refusedMessages.Load() > 0 })
	for range g.want.greedySenders {
		g.repeat(g.steer)
	}
	g.until("the greedy tenant's sessions", func() bool { return g.numbers.Load() > int64(g.sessions) })
	for i := range g.want.Streams*11/10 + 1 {
		g.repeat(func() { g.watch(fmt.Sprint(g.prefix, i%g.sessions)) })
	}
	g.until("the greedy tenant's streams", func() bool { return g.refusedStreams.Load() > 0 })
}

func (g *greedy) end() {
	g.relent()
	g.finish()
}

func (g *greedy) repeat(act func()) {
	g.running.Go(func() {
		for g.greed.Err() == nil {
			act()
		}
	})
}

// steer keeps the sessions awake, one after the other.
func (g *greedy) steer() {
	number := g.numbers.Add(1)
	id := fmt.Sprint("m", number)
	g.sendIfRoom(fmt.Sprint(g.prefix, number%int64(g.sessions)), event.Message{ID: id, Text: id, Mode: event.Steer})
}

// hoard fills one inbox with large injects, and goes on trying once it is full. Their
// size leaves room for the steer that wakes them at the end.
func (g *greedy) hoard() {
	filler := strings.Repeat(padding, g.want.PendingBytes*2/65)
	for number := 0; g.greed.Err() == nil; {
		id := fmt.Sprint("large", number)
		if g.sendIfRoom(g.prefix+"hoard", event.Message{ID: id, Text: id + filler, Mode: event.Inject}) {
			number++
		} else {
			g.refusedMessages.Add(1)
			_ = pause(g.greed, 100*time.Millisecond) // the loop's condition sees the end
		}
	}
}

// watch holds a stream open at the first node. The client package would hide the refusals.
func (g *greedy) watch(session string) {
	url := "http://" + g.nodes[0].address + "/v1/sessions/" + session + "/events"
	req := must(http.NewRequestWithContext(g.greed, http.MethodGet, url, nil))
	req.Header.Set("Authorization", "Bearer "+g.token)
	req.Close = true
	if resp, err := http.DefaultClient.Do(req); err == nil {
		if resp.StatusCode == http.StatusTooManyRequests {
			g.refusedStreams.Add(1)
		}
		_, _ = io.Copy(io.Discard, resp.Body) // faults break it
		resp.Body.Close()
	}
	_ = pause(g.greed, time.Second) // repeat sees the end
}
