//go:build unix

package e2e

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/steerway/steerway/client"
	"github.com/steerway/steerway/event"
)

func TestANewUserSteersQueuesKillsAndLosesNothing(t *testing.T) {
	u := newUser(t)
	m := newModel(t, nil)
	first := u.serve(m.flags()...)
	u.ok("send", "demo", "Review", "this")
	m.next().say("Starting on it")
	watch := u.start("watch", "demo")
	watch.prints("Starting on it")
	contains(t, u.ok("send", "demo", "--mode", "steer", "--id", "s1", "Only the README"), "steer s1 waits for the model")
	contains(t, u.ok("send", "demo", "--id", "f1", "Then the tests"), "follow-up f1 waits for the work ahead")

	first.kill()
	u.serve(m.flags()...)
	r := m.next()
	equal(t, r.said(), []string{"Review this", "Only the README"})
	r.say("The README ")
	watch.prints("The README ")
	r.answer("is fine.")
	r = m.next()
	equal(t, r.said(), []string{"Review this", "Only the README", "Then the tests"})
	r.answer("So are they.")

	watch.prints("turn 2 completed")
	shown := watch.signal(syscall.SIGINT).exits(0).stdout.String()
	contains(t, shown, "steer s1 lands in turn 1, step 2", "follow-up f1 lands in turn 2, step 1", "│ The README is fine.\n")
	for _, text := range []string{"The README", "So are they.", "s1 lands"} {
		equal(t, strings.Count(shown, text), 1)
	}
}

func TestQueuedFollowupsRunOnceInOrderAfterTheServerEnds(t *testing.T) {
	for sig, status := range map[syscall.Signal]int{syscall.SIGKILL: -1, syscall.SIGTERM: 0} {
		t.Run(sig.String(), func(t *testing.T) {
			u := newUser(t)
			m := newModel(t, nil)
			first := u.serve(m.flags()...)
			sent := []string{"start"}
			u.ok("send", "s", "start")
			m.next()
			for i := range 10 {
				sent = append(sent, fmt.Sprint("task ", i))
				u.ok("send", "s", sent[i+1])
			}
			first.signal(sig).exits(status)

			u.serve(m.flags()...)
			for i := range sent {
				r := m.next()
				equal(t, r.said(), sent[:i+1])
				r.answer("done")
			}
			u.start("watch", "s").prints("turn 11 completed")
			contains(t, u.ok("inbox", "s"), "idle, with nothing pending")
			equal(t, len(m.requests), 0)
		})
	}
}

// ledger is the model's own account of what it was sent.
type ledger struct {
	mu sync.Mutex
	// final holds, by session, the history of the request that closes the test.
	final    map[string][]string
	requests atomic.Int64
}

const closingWord = "closing"

func (l *ledger) script(t *testing.T) func(*request) {
	return func(r *request) {
		if playJob(r) {
			return
		}
		said := r.said()
		if distinct := slices.Compact(slices.Sorted(slices.Values(said))); len(distinct) != len(said) {
			t.Errorf("a request holds a message twice: %q", said)
		}
		if session, what, _ := strings.Cut(r.last(), " "); what == closingWord {
			l.mu.Lock()
			l.final[session] = said
			l.mu.Unlock()
		}
		switch n := l.requests.Add(1); n % 6 {
		case 0:
			r.call("list_files", `{"path":"."}`)
		case 3:
			r.command(fmt.Sprintf("echo %d >> ran", n))
		default:
			r.answer("noted")
		}
	}
}

func TestEveryAcknowledgedMessageReachesTheModelOnceAcrossKills(t *testing.T) {
	const kills, acksPerLife = 10, 25
	sessions := []string{"a", "b", "c"}
	modes := []event.Mode{event.Followup, event.Steer, event.Inject, event.Interrupt}

	u := newUser(t)
	book := &ledger{final: map[string][]string{}}
	m := newModel(t, book.script(t))
	running := u.serve(m.flags("--auto-approve")...)
	f := newFront(t, running)
	api := must(client.New(f.url, u.token()))

	sending, stopSending := context.WithCancel(t.Context())
	acks := make(chan string)
	var senders sync.WaitGroup
	for _, session := range sessions {
		for _, mode := range modes {
			senders.Go(func() {
				for n := 0; sending.Err() == nil; n++ {
					text := fmt.Sprintf("%s %s-%d", session, mode, n)
					message := event.Message{ID: strings.ReplaceAll(text, " ", "."), Text: text, Mode: mode, Urgent: mode == event.Steer && n%4 == 0}
					if mode == event.Interrupt && n%8 != 0 {
						message.Mode = "" // with stops alone, few turns would reach the model
					}
					if !sendUntilAcknowledged(t, api.Session(session), message) {
						return
					}
					select {
					case acks <- text:
					case <-t.Context().Done():
						return
					}
				}
			})
		}
	}
	go func() {
		senders.Wait()
		close(acks)
	}()
	t.Cleanup(func() {
		stopSending()
		senders.Wait()
	})

	var acknowledged []string
	for kill := range kills {
		u.startJobs(api, kill)
		// The counts vary, so that the kills fall at different points of a step.
		enoughAcks, enoughRequests := len(acknowledged)+acksPerLife+kill, book.requests.Load()+int64(3+kill%4)
		for len(acknowledged) < enoughAcks || book.requests.Load() < enoughRequests {
			text, open := <-acks
			if !open {
				t.Fatalf("the senders gave up: %v", running)
			}
			acknowledged = append(acknowledged, text)
		}
		f.kill(running)
		running = u.serve(m.flags("--auto-approve")...)
		f.leadTo(running)
	}
	stopSending()
	for text := range acks {
		acknowledged = append(acknowledged, text)
	}

	var received []string
	for _, id := range sessions {
		// Interrupts have held part of the backlog.
		u.ok("resume", id)
		u.ok("send", id, "--wait", id+" "+closingWord)
		contains(t, u.ok("inbox", id), "nothing pending")
		book.mu.Lock()
		received = append(received, book.final[id]...)
		book.mu.Unlock()
		acknowledged = append(acknowledged, id+" "+closingWord)
	}
	u.finishJobs(api, kills)
	equal(t, slices.Sorted(slices.Values(received)), slices.Sorted(slices.Values(acknowledged)))
	t.Logf("%d kills, %d messages, %d model requests", kills, len(acknowledged), book.requests.Load())
}

// sendUntilAcknowledged repeats a message under its id, as a careful sender does.
func sendUntilAcknowledged(t *testing.T, session *client.Session, message event.Message) bool {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	for {
		_, err := session.Send(ctx, message)
		if !errors.Is(err, event.ErrUnavailable) {
			if err != nil && t.Context().Err() == nil {
				t.Errorf("sending %s: %v", message.ID, err)
			}
			return err == nil
		}
	}
}
