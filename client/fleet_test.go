package client_test

import (
	"iter"
	"testing"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
)

func TestChangesThatBeganNowMissNothingAcrossARestart(t *testing.T) {
	x, _ := serve(t, steerway.Agent{Model: ok})
	create := func(id string) { must(x.rt.Session(id).Configure(t.Context(), event.SettingsEdit{})) }
	create("mine-0")
	pull, stop := iter.Pull2(x.client.Changes(t.Context(), event.ChangeQuery{Prefix: "mine-", Types: []string{"session.created", "turn.ended"}}))
	defer stop()
	next := func() event.FleetChange {
		c, err, _ := pull()
		return must(c, err)
	}
	equal(t, next().Type, event.FleetCheckpoint)

	// The reader connects again only when it is pulled, so each session is made while it is away.
	for _, id := range []string{"mine-1", "mine-2"} {
		x.stop()
		x.start()
		create("other-" + id)
		create(id)
		x.faults <- badGateway
		c := next()
		for c.Type == event.FleetCheckpoint {
			c = next()
		}
		equal(t, c.Session, id)
	}

	var refusal error
	for _, refusal = range x.client.Changes(t.Context(), event.ChangeQuery{After: "yesterday"}) {
		break
	}
	refused(t, refusal, event.ErrInvalid, "not a cursor")
}
