package main

import (
	"bufio"
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"time"
)

// prose returns text of this many bytes.
func prose(size int) string { return strings.Repeat("All work and no play. ", size/22+1)[:size] }

// floodedInbox has one tenant fill an inbox and wake it, while another's turn is open.
// On PostgreSQL the flood goes through three replicas.
func floodedInbox(t *trial) {
	injects, room := sized(t, 400, 4), sized(t, 32, 2)
	setup := serverSetup{ulimit: oneGiB, config: sized(t, "", "limits: {pending_bytes: 2097152}")}
	first := t.serve(setup)
	replicas, b := []caller{first.tenant("a")}, first.tenant("b")
	for t.db.Store == onPostgres && len(replicas) < 3 {
		replicas = append(replicas, t.serve(setup).tenant("a"))
	}
	var flooded atomic.Bool
	t.host.play(func(r modelRequest) modelAnswer {
		t.until(func() bool { return flooded.Load() || !r.has("bystander") })
		return modelAnswer{}
	})
	b.wake("b:1", "bystander")

	var slowest float64
	text := prose(mib - 1) // so that a full inbox has room for "go"
	refused := t.count(injects, 1, func(i int) bool {
		var r apiReply
		took := milliseconds(func() {
			r = replicas[i%len(replicas)].try("POST", sessionPath("a:1")+"/messages", object{"text": text, "mode": "inject"})
		})
		if r.Code == "inbox_full" {
			slowest = max(slowest, took)
		}
		return r.Code == "inbox_full"
	})
	t.exactly("injects refused with inbox_full", refused, injects-room)
	t.timedAtMost("the slowest refusal, ms", slowest, 1000)

	replicas[0].turn("a:1", "go")
	flooded.Store(true)
	t.exactly("the other tenant's completed turns", t.count(1, 1, func(int) bool { return b.completes("b:1", "bystander") }), 1)
	var peak float64
	for _, s := range t.servers {
		peak = max(peak, s.peakMiB())
	}
	t.atMost("peak memory of a server, MiB", peak, 1024)
}

// replayingReaders has readers of a long session first stall, and then reconnect without pause.
func replayingReaders(t *trial) {
	messages, readers, phase := sized(t, 500, 10), sized(t, 300, 4), sized(t, 10*time.Second, 20*time.Millisecond)
	s := t.serve(serverSetup{ulimit: oneGiB})
	a, b := s.tenant("a"), s.tenant("b")
	t.each(messages, 1, func(i int) { a.inject("a:1", fmt.Sprint("m", i), prose(20_000)) })
	a.turn("a:1", "go")

	for _, route := range []string{"events", "view"} {
		for _, manner := range []string{"stalled", "reconnecting"} {
			ctx, stop := context.WithCancel(t.ctx)
			done := make(chan struct{})
			go func() {
				defer close(done)
				t.each(readers, readers, func(int) {
					for ctx.Err() == nil {
						body := a.open(ctx, "GET", sessionPath("a:1")+"/"+route).Body
						if manner == "stalled" {
							<-ctx.Done()
						}
						_, _ = io.CopyN(io.Discard, body, 64<<10) // the reader leaves, whatever it got
						body.Close()
					}
				})
			}()
			t.sleep(phase)
			t.note(fmt.Sprintf("another tenant's turn beside %s %s, ms", manner, route), milliseconds(func() { b.turn("b:1", route+manner) }))
			stop()
			<-done
		}
	}

	body := a.open(t.ctx, "GET", sessionPath("a:1")+"/events").Body
	defer body.Close()
	replayed := 0
	for lines := bufio.NewScanner(body); lines.Scan() && !strings.Contains(lines.Text(), `"turn.ended"`); {
		if len(lines.Bytes()) > 20_000 && strings.Contains(lines.Text(), `"inbox.accepted"`) {
			replayed++
		}
	}
	t.exactly("messages that a reader then replays", replayed, messages)
	t.atMost("peak memory, MiB", s.peakMiB(), 1024)
}

// readsOfALargeInbox makes each read on a new server, whose peak memory then shows what
// the read alone took.
func readsOfALargeInbox(t *trial) {
	setup := serverSetup{config: "limits: {pending_bytes: 268435456}"}
	s := t.serve(setup)
	t.each(sized(t, 200, 2), 1, func(i int) { s.inject("a:1", fmt.Sprint("m", i), prose(mib)) })
	last := s.must("GET", sessionPath("a:1")+"?inbox_text=1", nil).Seq

	for _, read := range []struct{ name, path string }{
		{"GET S", ""},
		{"GET S, abridged", "?inbox_text=65536"},
		{"opening events", fmt.Sprint("/events?after=", last-1)},
		{"opening the view", "/view?last=1"},
	} {
		s.kill()
		s = t.serve(setup)
		before := s.peakMiB()
		var size int
		cpu := s.cpuMilliseconds(func() {
			response := s.open(t.ctx, "GET", sessionPath("a:1")+read.path)
			defer response.Body.Close()
			if response.StatusCode != http.StatusOK {
				s.unexpected(read.name, response.Status)
			}
			// A stream is read up to its first frame of data, and a reply to its end.
			for lines := bufio.NewReader(response.Body); ; {
				line, err := lines.ReadString('\n')
				if size += len(line); err != nil || strings.HasPrefix(line, "data:") {
					return
				}
			}
		})
		t.note(read.name+": the reply, MiB", float64(size)/mib)
		t.atMost(read.name+": more memory, MiB", s.peakMiB()-before, 32+2*float64(size)/mib)
		t.timedAtMost(read.name+": CPU, ms", cpu, 250+50*float64(size)/mib)
	}
}

// imagesAtOnce sends each image to a session of its own, and again after a 503.
func imagesAtOnce(t *trial) {
	messages, size := sized(t, 60, 3), sized(t, 18*mib, mib)
	s := t.serve(serverSetup{ulimit: oneGiB})
	a := s.tenant("a")
	var seen, repeats atomic.Int64
	t.host.play(func(r modelRequest) modelAnswer {
		if len(r.body) > size {
			seen.Add(1)
		}
		return modelAnswer{}
	})
	// The images differ only in their start, so that the benchmark holds one copy.
	noise := make([]byte, size/4*3)
	_, _ = rand.Read(noise)
	rest := base64.StdEncoding.AppendEncode(nil, noise)
	var completed int
	took := milliseconds(func() {
		completed = t.count(messages, messages, func(i int) bool {
			session, start := fmt.Sprint("a:", i), base64.StdEncoding.AppendEncode(nil, fmt.Appendf(nil, "\x89PNG\r\n\x1a\n%04d", i))
			for t.ctx.Err() == nil {
				// A refusal that comes before the body was sent may show as a broken connection.
				response := a.open(t.ctx, "POST", sessionPath(session)+"/messages",
					[]byte(`{"id": "go", "parts": [{"type": "image", "media_type": "image/png", "data": "`), start, rest, []byte(`"}]}`))
				response.Body.Close()
				if response.StatusCode != http.StatusServiceUnavailable && response.StatusCode != 0 {
					break
				}
				repeats.Add(1)
				t.sleep(time.Second)
			}
			return a.completes(session, "go")
		})
	})
	t.exactly("completed turns", completed, messages)
	t.exactly("images that the model got", int(seen.Load()), messages)
	t.note("sends that had to be repeated", float64(repeats.Load()))
	t.note("all done after, s", took/1000)
	t.atMost("peak memory, MiB", s.peakMiB(), 1024)
}
