package main

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"testing"

	"github.com/steerway/steerway/event"
)

const victimDir = "EINO_TEST_VICTIM_DIR"

// The test runs itself again as the process that is killed in the middle of "pay".
func TestAKilledProcessRunsNothingTwice(t *testing.T) {
	for effect, want := range map[event.Effect]struct{ told, calls, ran []string }{
		event.Irreversible: {
			told:  []string{"assistant: Paying.", "tool: book done", "tool: *unknown", "tool: *not_started"},
			calls: []string{"book completed", "pay unknown", "tell not_started"},
		},
		event.Idempotent: {
			told:  []string{"assistant: Paying.", "tool: book done", "tool: pay done", "tool: tell done"},
			calls: []string{"book completed", "pay completed", "tell completed"},
			ran:   []string{"pay", "tell"},
		},
	} {
		t.Run(string(effect), func(t *testing.T) {
			r := newRig(t)
			r.tool("book", Policy{}, nil)
			r.tool("tell", Policy{}, nil)
			if dir := os.Getenv(victimDir); dir != "" {
				beVictim(r, dir, effect)
			}

			dir := t.TempDir()
			victim := exec.CommandContext(r.ctx, os.Args[0], "-test.run=^"+t.Name()+"$")
			victim.Env = append(os.Environ(), victimDir+"="+dir)
			output := must(victim.StdoutPipe())
			check(victim.Start())
			key := must(bufio.NewReader(output).ReadString('\n'))
			check(victim.Process.Kill())
			if victim.Wait() == nil {
				t.Fatalf("the process ended by itself, saying %q", key)
			}

			r.tool("pay", Policy{Effect: effect}, func(ctx context.Context) error {
				if again := CallFrom(ctx).Key + "\n"; again != key {
					return fmt.Errorf("the key was %q, and is now %q", key, again)
				}
				return nil
			})
			r.open(dir)
			r.asked(want.told...).reply("Checked.")
			r.ended("completed", want.calls...)
			r.wantRan(want.ran...)
		})
	}
}

func beVictim(r *rig, dir string, effect event.Effect) {
	r.tool("pay", Policy{Effect: effect}, func(ctx context.Context) error {
		fmt.Println(CallFrom(ctx).Key)
		<-ctx.Done()
		return ctx.Err()
	})
	r.open(dir)
	must(r.session.Followup(r.ctx, "Go."))
	r.asked().reply("Paying.", "book", "pay", "tell")
	<-r.ctx.Done()
	r.Fatal("the process was not killed")
}
