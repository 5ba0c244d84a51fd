//go:build unix

package chaos

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/steerway/steerway/event"
)

// The promises, by how each would be broken.
const (
	lost             = "acknowledged messages lost"
	doubledInLog     = "messages doubled in the inbox or in history"
	doubledInRequest = "messages doubled in a model request"
	ranTwice         = "writes or irreversible calls run twice"
	overSteer        = "writes or irreversible calls started over an unread steer"
	unrecorded       = "calls run without a stored start"
	misreported      = "calls with no result, two, or a false one"
	gaps             = "gaps in a log"
	failedTurns      = "turns that failed for another reason than their own crashes"
)

type findings struct {
	broken map[string][]string
	// runs counts the journal's runs of each call.
	runs   map[string]int
	starts map[string]bool
	// expiries has the times at which each owner lost a lease.
	expiries map[string][]time.Time
	results  map[event.CallStatus]int
	outcomes map[event.Outcome]int

	messages, events, steps, cuts, recoveries, strikes, hits int
}

func (f *findings) check(kept bool, promise, session, what string) {
	if !kept {
		f.broken[promise] = append(f.broken[promise], session+"/"+what)
	}
}

// audit compares three accounts: the senders' receipts, the journal, and the logs.
func audit(c *cluster, tenants ...*traffic) *findings {
	f := &findings{
		broken: map[string][]string{}, runs: map[string]int{}, starts: map[string]bool{}, strikes: len(c.strikes),
		expiries: map[string][]time.Time{}, results: map[event.CallStatus]int{}, outcomes: map[event.Outcome]int{},
	}
	records, keys, owners := c.records(), map[string]bool{}, map[int]string{}
	for _, r := range records {
		switch {
		case r.Owner != "":
			owners[r.PID] = r.Owner
		case r.Call != "":
			f.check(f.runs[r.Call] == 0 && !keys[r.Key], ranTwice, r.Session, r.Call)
			f.runs[r.Call]++
			keys[r.Key] = true
		}
		f.check(r.Doubled == "", doubledInRequest, r.Session, r.Doubled)
	}
	for _, load := range tenants {
		for session, receipts := range load.receipts {
			log := readLog(load, session)
			f.checkMessages(session, log, receipts)
			f.checkCalls(session, log)
			f.count(session, log)
		}
	}
	for _, r := range records {
		f.check(r.Call == "" || f.starts[r.Call], unrecorded, r.Session, r.Call)
	}
	// An expiry counts for the last strike on its owner before it.
	for _, s := range slices.Backward(c.strikes) {
		all := f.expiries[owners[s.pid]]
		earlier := slices.DeleteFunc(all, s.at.Before)
		if len(earlier) < len(all) {
			f.hits++
		}
		f.expiries[owners[s.pid]] = earlier
	}
	return f
}

func readLog(load *traffic, session string) (log []event.Event) {
	end := load.info(session).Seq
	for e, err := range load.anyNode().Session(session).Events(load.ctx, 0) {
		if err != nil {
			load.t.Fatalf("reading the log of %s: %v", session, err)
		}
		if e.Seq > 0 {
			log = append(log, e)
		}
		if e.Seq >= end {
			break
		}
	}
	return log
}

// checkMessages wants each message where its receipt said, in history, and in the
// model's last reply, which recites its request.
func (f *findings) checkMessages(session string, log []event.Event, receipts map[string]int64) {
	accepted, delivered, recited := map[string]int64{}, map[string]string{}, map[string]bool{}
	var lastReply string
	for _, e := range log {
		switch body := e.Body.(type) {
		case *event.InboxAccepted:
			f.check(accepted[body.ID] == 0, doubledInLog, session, body.ID)
			accepted[body.ID] = e.Seq
		case *event.InboxDelivered:
			f.check(delivered[body.ID] == "" && receipts[body.ID] != 0, doubledInLog, session, body.ID)
			delivered[body.ID] = unpadded(body.Text)
		case *event.StepReplied:
			lastReply = body.Text
		}
	}
	for text := range strings.FieldsSeq(lastReply) {
		recited[text] = true
	}
	for id, seq := range receipts {
		f.messages++
		f.check(accepted[id] == seq && delivered[id] == id && recited[id], lost, session, id)
	}
}

// checkCalls takes a steer as read only if it was in the request that led to the call.
func (f *findings) checkCalls(session string, log []event.Event) {
	pendingSteers, open := map[string]bool{}, map[string]order{}
	var delivered, throughLastSteer int
	for _, e := range log {
		switch body := e.Body.(type) {
		case *event.InboxAccepted:
			if body.Mode == event.Steer {
				pendingSteers[body.ID] = true
			}
		case *event.InboxDelivered:
			if delivered++; pendingSteers[body.ID] {
				throughLastSteer = delivered
			}
			delete(pendingSteers, body.ID)
		case *event.StepReplied:
			for _, call := range body.Calls {
				var in order
				f.check(json.Unmarshal(call.Input, &in) == nil, misreported, session, call.ID)
				open[call.ID] = in
			}
		case *event.CallStarted:
			f.check(!f.starts[body.Call], ranTwice, session, body.Call)
			f.check(len(pendingSteers) == 0 && open[body.Call].Read >= throughLastSteer, overSteer, session, body.Call)
			f.starts[body.Call] = true
		case *event.CallFinished:
			_, truthful := open[body.Call]
			switch ran := f.runs[body.Call] > 0; body.Status {
			case event.CallCompleted:
				truthful = truthful && ran
			case event.CallSkipped, event.CallNotStarted:
				truthful = truthful && !ran
			}
			f.check(truthful, misreported, session, fmt.Sprint(body.Call, ":", body.Status))
			f.results[body.Status]++
			delete(open, body.Call)
		}
	}
	for call := range open {
		f.check(false, misreported, session, call)
	}
}

func (f *findings) count(session string, log []event.Event) {
	var owner string
	for i, e := range log {
		f.events++
		f.check(e.Seq == int64(i+1), gaps, session, fmt.Sprint(e.Seq))
		switch body := e.Body.(type) {
		case *event.StepStarted:
			f.steps++
		case *event.StepCutting:
			f.cuts++
		case *event.TurnEnded:
			f.outcomes[body.Outcome]++
			f.check(body.Outcome != event.Failed || strings.Contains(body.Reason, "crashes"), failedTurns, session, body.Reason)
		case *event.LeaseTaken:
			owner = body.Owner
		case *event.LeaseEnded:
			if body.Reason == event.LeaseExpired {
				f.recoveries++
				f.expiries[owner] = append(f.expiries[owner], e.Time)
			}
		}
	}
}

func (f *findings) report(t *testing.T) {
	t.Logf("audited %d messages (with the baits and each session's last steer), %d events, %d steps (%d cut by a steer), %d runs of a tool",
		f.messages, f.events, f.steps, f.cuts, len(f.runs))
	t.Logf("turns: %v", f.outcomes)
	t.Logf("calls: %v", f.results)
	t.Logf("work in flight: %d of %d kills and freezes cost their node a turn; %d recoveries, %d unknown calls",
		f.hits, f.strikes, f.recoveries, f.results[event.CallUnknown])
	for _, promise := range []string{lost, doubledInLog, doubledInRequest, ranTwice, overSteer, unrecorded, misreported, gaps, failedTurns} {
		if cases := f.broken[promise]; len(cases) > 0 {
			t.Errorf("%s: %d, such as %v", promise, len(cases), cases[:min(len(cases), 10)])
		} else {
			t.Logf("%s: 0", promise)
		}
	}
	if f.hits == 0 || f.results[event.CallUnknown] == 0 {
		t.Error("no fault hit a call in flight, so the run shows nothing about recovery")
	}
	if f.results[event.CallSkipped] == 0 || len(f.runs) == 0 {
		t.Error("the gate was not seen both open and closed, so the run shows nothing about it")
	}
}
