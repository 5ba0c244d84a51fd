package scenario

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/store"
)

func TestAMessageSaysThatNoLiveNodeHasItsAgent(t *testing.T) {
	for name, rare := range map[string]steerway.Agent{
		"own":      {Name: "rare", Model: say("ok")},
		"external": {Name: "rare", External: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			log, err := os.Create(filepath.Join(t.TempDir(), "log"))
			if err != nil {
				t.Fatal(err)
			}
			defer log.Close()
			runOn(t, newSQLite(t), func(h *harness) {
				db := h.openStore()
				h.Cleanup(func() { h.ok(db.Close()) })
				roster, _ := db.(store.Roster)
				node := func(agent steerway.Agent) *steerway.Runtime {
					rt, err := steerway.New(steerway.Config{
						Store: struct {
							borrowedStore
							store.Roster
						}{borrowedStore{db}, roster},
						Agents: []steerway.Agent{agent}, Logger: slog.New(slog.NewTextHandler(log, nil)),
						Runs: func(event.Overview) bool { return false }, // so that the message stays pending
					})
					h.ok(err)
					h.Cleanup(func() { h.ok(rt.Close()) })
					return rt
				}
				check := func(waitsOn event.WaitingOn, warnings int) {
					h.Helper()
					settle()
					equal(h, "waiting_on", h.info().Inbox[0].WaitingOn, waitsOn)
					text, err := os.ReadFile(log.Name())
					h.ok(err)
					equal(h, "warnings", strings.Count(string(text), "agent=rare session=s"), warnings)
				}

				first := node(rare)
				h.must(first.Session("s").Configure(h.ctx, event.SettingsEdit{Agent: "rare"}))
				h.ok(first.Close())
				h.s = node(steerway.Agent{Model: say("ok")}).Session("s")
				equal(h, "waiting_on at the send", h.send(event.Followup, "task").WaitingOn, event.OnAgent)
				check(event.OnAgent, 1)
				h.send(event.Followup, "more")
				check(event.OnAgent, 1)

				second := node(rare)
				check(event.OnWorker, 1)
				h.send(event.Followup, "served")
				check(event.OnWorker, 1)
				h.ok(second.Close())
				h.send(event.Followup, "gone")
				check(event.OnAgent, 2)
			})
		})
	}
}
