package frozen

import (
	"bytes"
	"context"
	"encoding/json"
	"path/filepath"
	"slices"
	"testing"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/store"
	"github.com/steerway/steerway/store/sqlite"
)

// openSteeredLeads loads logs that release 0.1 wrote: for each session a head, its
// events and a blank line. Each lead has the unread steer m2, and a subagent that
// has no copy of it and is about to call charge.
func openSteeredLeads(t *testing.T) store.Store {
	db := must(sqlite.Open(t.Context(), filepath.Join(t.TempDir(), sqliteFile)))
	var tx []store.Write
	for session := range bytes.SplitSeq(bytes.TrimSpace(read(t, "testdata", "steered-leads.txt")), []byte("\n\n")) {
		lines := bytes.Split(session, []byte("\n"))
		write := store.Write{Events: lines[1:]}
		check(json.Unmarshal(lines[0], &write.Head))
		tx = append(tx, write)
	}
	check(must(db.Commit(t.Context(), [][]store.Write{tx}))[0])
	return db
}

func TestASteerOfFormat1ReachesItsSubagent(t *testing.T) {
	for _, c := range []struct {
		name, lead string
		// answer is for the subagent's open question, given the lead as a person sees it.
		answer func(lead event.Session) event.Answer
		want   event.CallStatus
	}{
		{"before the gate", "working", func(event.Session) event.Answer { return event.Answer{Text: "main"} }, event.CallSkipped},
		{"approved without a look", "asked", func(event.Session) event.Answer { return event.Answer{Approve: new(true)} }, event.CallSkipped},
		{"approved after a look", "asked", func(lead event.Session) event.Answer {
			return event.Answer{Approve: new(true), Seen: lead.Seq}
		}, event.CallCompleted},
		// Release 0.1 did not record what an approver had seen.
		{"approved under 0.1", "approved", nil, event.CallSkipped},
	} {
		t.Run(c.name, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			idle := func(context.Context, string, *steerway.Call) error { return nil }
			rt := must(steerway.New(steerway.Config{Store: openSteeredLeads(t), Agents: []steerway.Agent{agent(obey, idle)}}))
			defer rt.Close()
			lead := scene{Session: rt.Session(c.lead), ctx: ctx, rt: rt}
			if info := must(lead.Info(ctx)); c.answer != nil {
				check(lead.Answer(ctx, info.Questions[0].ID, c.answer(info)))
			}
			lead.ended("m1")

			child := rt.Session(c.lead + "~1")
			if calls := must(child.Turn(ctx, 1)).Calls; len(calls) != 2 || calls[1].Status != c.want {
				t.Errorf("the subagent's calls are %+v; want the charge %s", calls, c.want)
			}
			original := event.MessageRef{Session: c.lead, ID: "m2"}
			if entries := must(child.Transcript(ctx, event.TranscriptQuery{})).Entries; !slices.ContainsFunc(entries, func(e event.Entry) bool {
				return e.Original != nil && *e.Original == original && e.Text == "Charge nobody."
			}) {
				t.Errorf("the subagent never read the steer: %+v", entries)
			}
		})
	}
}
