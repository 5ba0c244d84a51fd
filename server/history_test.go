package server_test

import (
	"testing"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/steerwaytest"
)

func TestACompactionIsAcceptedBeforeItsSummaryIsWritten(t *testing.T) {
	writing := steerwaytest.NewHold()
	model := steerwaytest.NewModel(ok, writing.Before(steerwaytest.Say("They said hello.")))
	x := serve(t, steerway.Agent{Model: model})
	x.refused(404, event.ErrNotFound, "POST "+s+"/compact", "")
	x.done(x.send(`{"text":"Hello."}`).ID)
	for range 2 {
		equal(t, as[event.Session](x.want(202, "POST "+s+"/compact", "")).Compacting, true)
		<-writing.Reached()
	}
	writing.Release()
	events := x.listen("").until("compaction.finished")
	equal(t, events[len(events)-1].Body.(*event.CompactionFinished).Summary, "They said hello.")
	equal(t, x.info().Compacting, false)
	equal(t, len(model.Requests()), 2)
}

func TestOnlyADeliveredMessageIsRedacted(t *testing.T) {
	model := steerwaytest.NewModel(ok, ok)
	x := serve(t, steerway.Agent{Model: model})
	x.send(`{"id":"m","text":"Refused content.","mode":"inject"}`)
	x.refused(422, event.ErrInvalid, "POST "+s+"/messages/m/redact", "")
	x.refused(404, event.ErrNotFound, "POST "+s+"/messages/none/redact", "")
	x.done(x.send(`{"text":"One."}`).ID)
	for range 2 {
		equal(t, as[event.Receipt](x.want(200, "POST "+s+"/messages/m/redact", "")).Redacted, true)
	}
	x.done(x.send(`{"text":"Two."}`).ID)
	events := x.listen("").until("history.redacted")
	equal(t, said(model.Requests()[1]), []string{events[len(events)-1].Body.(*event.HistoryRedacted).Text, "One.", "Two."})
}
