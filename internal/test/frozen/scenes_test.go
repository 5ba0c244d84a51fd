package frozen

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/machine"
	"github.com/steerway/steerway/store"
)

// longEnough is a number of events after which a session has a snapshot, the
// records that go with it, and a tail.
const longEnough = 170

// scene is a session that is being played, to be frozen.
type scene struct {
	*steerway.Session
	ctx context.Context
	rt  *steerway.Runtime
	// db is set only while freezing.
	db store.Store
}

// scenes leave each session as it is to be frozen. A later format adds to them,
// and takes nothing away.
var scenes = []struct {
	session string
	play    func(scene)
}{
	{"long", playLong}, {"failed", playFailed}, {"held", playHeld}, {"paused", playPaused},
	{"asking", playAsking}, {"lead", playLead},
	{"crashed", func(s scene) { s.start("m1", "Call charge refund."); s.send("m2", event.Steer, "Keep the receipt.") }},
	{"crashed-idempotent", func(s scene) { s.start("m1", "Call refund.") }},
	{"cut", playCut}, {"relayed", withSnapshot(playRelayed)}, {"trusting", withSnapshot(playTrusting)}, {"unseen", playUnseen},
	{"files", withSnapshot(playFiles)}, {"serving", withSnapshot(playServing)},
	{"refused", withSnapshot(func(s scene) { s.turn("m1", "Be refused.") })},
	{"dismissed", func(s scene) { check(s.Dismiss(s.ctx, s.question("m1", "Call ask."), "ana")); s.ended("m1") }},
	{"deleted", func(s scene) { s.turn("m1", "Hello."); check(s.Delete(s.ctx)) }},
	{"retried", func(s scene) { s.turn("m1", "Be busy once.") }},
	{"timed", playTimed}, {"scheduled", withSnapshot(playScheduled)}, {"deferred", withSnapshot(playDeferred)},
	{"second-try", withSnapshot(playSecondTry)},
	{"rewound", withSnapshot(playRewound)}, {"rewinding", playRewinding}, {"unrewound", playUnrewound},
	{"imported", withSnapshot(playImported)}, {"graph", withSnapshot(playGraph)},
	{"worker", playWorker}, // last, since nothing renews its lease
}

// withSnapshot ends a scene with a snapshot of its state. Most records are stored only with one.
func withSnapshot(play func(scene)) func(scene) {
	return func(s scene) {
		play(s)
		for i, before := 0, s.stored(machine.SnapshotKey); bytes.Equal(before, s.stored(machine.SnapshotKey)); i++ {
			must(s.Configure(s.ctx, event.SettingsEdit{Title: new(fmt.Sprint(i))}))
		}
	}
}

// playLong leaves a long history behind a snapshot, and a tail after it.
func playLong(s scene) {
	must(s.Configure(s.ctx, event.SettingsEdit{Title: new("Draft"), Metadata: map[string]string{"tenant": "acme"}}))
	must(s.Configure(s.ctx, event.SettingsEdit{Title: new("The release"), Instructions: new("Be brief.")}))
	s.turn("first", "Héllo,\r\n<world> & 世界 🚀")
	s.turn("spam", "Spam.")

	s.start("stopped", "Call build charge.")
	s.send("withdrawn", event.Followup, "Never mind.")
	must(s.Interrupt(s.ctx, event.Stop{ID: "stop1", Clear: true, Message: &event.Message{ID: "instead", Text: "Do this instead."}}))
	s.done("instead")

	s.start("detached", "Call build.")
	urgent := must(s.Send(s.ctx, event.Message{ID: "urgent", Text: "Look at this now.", Urgent: true}))
	await[*event.StepReplied](s, urgent.Seq)
	check(s.CancelCall(s.ctx, await[*event.CallDetached](s, urgent.Seq).Call))
	s.done("detached")

	check(s.Answer(s.ctx, s.question("delegated", "Call delegate."), event.Answer{Text: "main", Sender: "ana"}))
	s.ended("delegated")
	check(s.Answer(s.ctx, s.question("form", "Call form."), event.Answer{Values: json.RawMessage(`{"count":3}`)}))
	s.ended("form")
	check(s.Answer(s.ctx, s.question("denied", "Call deploy."), event.Answer{Approve: new(false), Reason: "Not on a Friday."}))
	s.ended("denied")

	await[*event.CompactionFinished](s, must(s.Compact(s.ctx)).Seq-1)

	var picture bytes.Buffer
	check(png.Encode(&picture, image.NewGray(image.Rect(0, 0, 1, 1))))
	must(s.Send(s.ctx, event.Message{ID: "image", Sender: "ana", Parts: []event.Part{
		{Type: event.TextPart, Text: "What is this?"}, {Type: event.ImagePart, MediaType: "image/png", Data: picture.Bytes()},
	}}))
	s.done("image")
	s.turn("redacted", "Words that the provider refuses.")
	must(s.Redact(s.ctx, "redacted"))
	s.pad(s.turn)
	s.send("context", event.Inject, "CI is green again.")
}

func playFailed(s scene) {
	s.turn("m1", "Hello.")
	s.turn("m2", "Fail.")
	await[*event.CompactionFailed](s, must(s.Compact(s.ctx)).Seq-1)
}

func playHeld(s scene) {
	s.start("m1", "Call build.")
	s.send("m2", event.Followup, "Second.")
	s.send("m3", event.Followup, "A draft.")
	s.send("m4", event.Followup, "Use the small machine.")
	must(s.Edit(s.ctx, "m3", event.Edit{Text: new("Third, and now ahead."), Before: new("m2")}))
	must(s.Edit(s.ctx, "m4", event.Edit{Mode: event.Steer}))
	must(s.Interrupt(s.ctx, event.Stop{ID: "stop1"}))
}

func playPaused(s scene) {
	must(s.Send(s.ctx, event.Message{ID: "m1", Text: "Held at first.", Target: event.NextTurn, Wake: new(false)}))
	must(s.Pause(s.ctx))
	must(s.Resume(s.ctx))
	s.ended("m1")
	must(s.Pause(s.ctx))
	s.send("m2", event.Followup, "After the pause.")
}

// playAsking puts the open question and the pending messages in a snapshot.
func playAsking(s scene) {
	s.question("m1", "Call deploy.")
	s.send("m2", event.Steer, "Tell me how it went.")
	s.send("m3", event.Followup, "Then rest.")
	for i := 0; must(s.Info(s.ctx)).Seq < longEnough; i++ {
		must(s.Edit(s.ctx, "m3", event.Edit{Text: new(fmt.Sprintf("Then rest for %d minutes.", i))}))
	}
}

func playLead(s scene) { s.question("m1", "Call delegate.") }

// playFiles changes a file, has background work that was stopped, and has a summary
// that a redaction discarded.
func playFiles(s scene) {
	s.turn("m1", "Call edit serve.")
	must(s.Interrupt(s.ctx, event.Stop{ID: "stop1"}))
	s.turn("m2", "Thanks.")
	await[*event.CompactionFinished](s, must(s.Compact(s.ctx)).Seq-1)
	must(s.Redact(s.ctx, "m1"))
}

// playServing leaves a tenant's background work running, with some of its output stored.
func playServing(s scene) {
	must(s.Configure(s.ctx, event.SettingsEdit{Tenant: new("acme")}))
	s.turn("m1", "Call serve.")
	for poll := time.Tick(50 * time.Millisecond); s.stored("o/serve") == nil; {
		<-poll // no event says that output was stored
	}
}

// playCut has a reply that a steer ended in the middle of a call.
func playCut(s scene) {
	await[*event.StepGated](s, s.send("m1", event.Followup, "Edit for ever."))
	await[*event.TurnEnded](s, s.send("m2", event.Steer, "Leave that file alone."))
}

// playRelayed leaves a subagent that waits on a question. It has read one steer
// that was then withdrawn, and has an unread copy of another, which was reworded.
// An earlier subagent has ended, with what a person told it.
func playRelayed(s scene) {
	must(s.Configure(s.ctx, event.SettingsEdit{Instructions: new("Never push.")}))
	first := s.question("m1", "Call delegate.")
	scene{s.rt.Session(s.ID() + "~1"), s.ctx, s.rt, s.db}.send("direct", event.Steer, "Mind the tests.")
	check(s.Answer(s.ctx, first, event.Answer{Text: "main", Sender: "ana"}))
	s.ended("m1")

	second := s.question("m2", "Call delegate.")
	seq := s.send("read", event.Steer, "Call form.")
	check(s.Answer(s.ctx, second, event.Answer{Text: "main"}))
	await[*event.InboxRelayed](s, seq)
	await[*event.QuestionOpened](s, seq)
	must(s.Cancel(s.ctx, "read"))
	s.send("unread", event.Steer, "A draft.")
	must(s.Edit(s.ctx, "unread", event.Edit{Text: new("Use the other branch."), Sender: "ana"}))
}

// playTrusting clears one standing approval, and leaves another that has been used.
func playTrusting(s scene) {
	always := event.Answer{Approve: new(true), Always: true, Reason: "It only tidies.", Sender: "ana"}
	check(s.Answer(s.ctx, s.question("m1", "Call lint."), always))
	s.ended("m1")
	must(s.ClearApprovals(s.ctx))
	check(s.Answer(s.ctx, s.question("m2", "Call lint."), always))
	s.ended("m2")
	s.turn("m3", "Call lint.")
}

// playUnseen has an approval that had not seen a steer, and one that had.
func playUnseen(s scene) {
	question := s.question("m1", "Call lint.")
	seq := s.send("m2", event.Steer, "Not yet.")
	check(s.Answer(s.ctx, question, event.Answer{Approve: new(true), Seen: seq - 1}))
	s.ended("m1")
	question = s.question("m3", "Call lint.")
	seq = s.send("m4", event.Steer, "Tell me how it went.")
	check(s.Answer(s.ctx, question, event.Answer{Approve: new(true), Seen: seq}))
	s.ended("m3")
}

// playTimed has each kind of timer, fired.
func playTimed(s scene) {
	await[*event.TurnEnded](s, must(s.Send(s.ctx, event.Message{ID: "m1", Text: "Later.", Delay: 0.001})).Seq)
	await[*event.TurnEnded](s, must(s.Send(s.ctx, event.Message{ID: "m2", Text: "Quickly.", Debounce: 0.001})).Seq)
	s.turn("m3", "Call hurry build.")
	seq := s.send("m4", event.Followup, "Call ship.")
	await[*event.DeferralResolved](s, seq)
	s.done(await[*event.DeferralOpened](s, seq).Key + "~timeout")
}

// playScheduled is paused, so its message is pending whether or not its time has come.
func playScheduled(s scene) {
	must(s.Send(s.ctx, event.Message{ID: "m1", Text: "Check back.", Delay: 3600}))
	must(s.Pause(s.ctx))
}

// playDeferred has a notify, a deferred call that got its result, and one that waits for it.
func playDeferred(s scene) {
	s.turn("m1", "Call pay.")
	s.done(must(s.Complete(s.ctx, event.Result{Key: must(s.Info(s.ctx)).Deferred[0].Key, Output: `"Paid"`, Sender: "bank"})).ID)
	s.done(must(s.Send(s.ctx, event.Message{ID: "news", Mode: event.Notify, Text: "Call nobody.\n", Sender: "bank"})).ID)
	s.turn("m2", "Call pay.")
}

// playSecondTry retries a failed turn, and leaves a subagent paused.
func playSecondTry(s scene) {
	s.turn("m1", "Fail.")
	seq := must(s.Info(s.ctx)).Seq
	must(s.Retry(s.ctx, "retry1"))
	await[*event.TurnEnded](s, seq)
	s.question("m2", "Call delegate.")
	must(s.rt.Session(s.ID() + "~1").Pause(s.ctx))
}

// playRewound has a side question, and takes back a file, a call that stands, a notify and a summary.
func playRewound(s scene) {
	s.turn("m1", "Hello.")
	s.turn("m2", "Call write edit.")
	s.done(must(s.Send(s.ctx, event.Message{ID: "news", Mode: event.Notify, Text: "Paid.", Sender: "bank"})).ID)
	await[*event.CompactionFinished](s, must(s.Compact(s.ctx)).Seq-1)
	must(s.Rewind(s.ctx, event.Rewind{ID: "rewind1", Before: "m2", Files: true, Message: &event.Message{ID: "m3", Text: "Only read."}}))
	s.ended("m3")
	await[*event.AsideEnded](s, s.send("aside", event.Aside, "What did you write?"))
}

// playRewinding leaves a rewind in the middle of restoring a file.
func playRewinding(s scene) {
	s.turn("m1", "Call write.")
	seq := must(s.Info(s.ctx)).Seq
	go func() { _, _ = s.Rewind(s.ctx, event.Rewind{ID: "rewind1", Before: "m1", Files: true}) }() // it ends with the runtime
	await[*event.LeaseTaken](s, seq)
}

func playUnrewound(s scene) {
	s.turn("m1", "Call write.")
	if _, err := s.Rewind(s.ctx, event.Rewind{ID: "rewind1", Before: "m1", Files: true}); err == nil {
		panic("the rewind did not fail")
	}
}

// playImported starts with a conversation, gets two files, and is forked.
func playImported(s scene) {
	must(s.Configure(s.ctx, event.SettingsEdit{History: []event.Entry{
		{Role: event.UserRole, Content: event.Content{Text: "Where is it?"}, Time: time.Date(2020, 1, 2, 3, 4, 5, 0, time.UTC)},
		{Role: event.AssistantRole, Calls: []event.Call{{ID: "c1", Tool: "find", Input: json.RawMessage(`{"order":7}`)}}},
		{Role: event.ToolRole, Call: "c1", Content: event.Content{Text: "In Oslo."}},
		{Role: event.AssistantRole, Content: event.Content{Text: "It is in Oslo."}},
	}}))
	must(s.Send(s.ctx, event.Message{ID: "m1", Parts: []event.Part{
		{Type: event.FilePart, Name: "bill.pdf", MediaType: event.PDF, Data: []byte("%PDF-1.7")},
		{Type: event.FilePart, Name: "notes.txt", MediaType: "text/plain", Data: []byte("Fragile.")},
	}}))
	s.ended("m1")
	must(s.Fork(s.ctx, event.Fork{ID: "imported-fork"}))
}

// playGraph has a turn with an output, and leaves another whose effect waits for an approval.
func playGraph(s scene) {
	must(s.Configure(s.ctx, event.SettingsEdit{Agent: graph.Name}))
	s.turn("m1", "Write to Ana.")
	s.question("m2", "Write to everybody.")
}

// playWorker has a lease that parks, one that is given back, and one whose worker
// is in the middle of a call.
func playWorker(s scene) {
	must(s.Configure(s.ctx, event.SettingsEdit{Agent: "external"}))
	calling := func(id, leaseName string, call event.Call) *steerway.Lease {
		s.send(id, event.Followup, "Use "+call.Tool+".")
		lease := s.take(leaseName)
		must(lease.Next(s.ctx, 0))
		must(lease.Reply(s.ctx, 1, event.Reply{Calls: []event.Call{call}}))
		must(lease.Start(s.ctx, 1, call.ID))
		return lease
	}
	finish := func(lease *steerway.Lease, step int) {
		must(lease.Next(s.ctx, 0))
		must(lease.Reply(s.ctx, step, event.Reply{Text: "Done."}))
		must(lease.Next(s.ctx, 0))
	}

	must(calling("m1", "parked", event.Call{ID: "c1", Tool: "lookup", Effect: event.Read, Approval: true}).Next(s.ctx, 0))
	check(s.Answer(s.ctx, await[*event.QuestionOpened](s, 0).ID, event.Answer{Approve: new(true)}))
	lease := s.take("released")
	must(lease.Start(s.ctx, 1, "c1"))
	check(lease.Release(s.ctx))
	lease = s.take("ended")
	must(lease.Start(s.ctx, 1, "c1"))
	check(lease.Finish(s.ctx, 1, "c1", event.CallCompleted, "found"))
	finish(lease, 2)

	s.pad(func(id, text string) {
		s.send(id, event.Followup, text)
		finish(s.take(""), 1)
	})
	calling("m2", "crashed", event.Call{ID: "c2", Tool: "refund", Effect: event.Idempotent})
}

// stored returns a keyed value of the session, or nil.
func (s scene) stored(key string) []byte {
	head := must(s.db.Heads(s.ctx, store.Query{IDs: []string{s.ID()}}))[0]
	return must(s.db.Get(s.ctx, head.Log, key))
}

func (s scene) send(id string, mode event.Mode, text string) int64 {
	return must(s.Send(s.ctx, event.Message{ID: id, Mode: mode, Text: text})).Seq
}

// done waits until a message's turn has ended, or needs a person.
func (s scene) done(id string) { must(s.Wait(s.ctx, id, event.UntilDone)) }

// ended waits until the first turn to end after a message was sent has.
func (s scene) ended(id string) { await[*event.TurnEnded](s, must(s.Receipt(s.ctx, id)).Seq) }

func (s scene) turn(id, text string) { await[*event.TurnEnded](s, s.send(id, event.Followup, text)) }

// start returns once a call runs.
func (s scene) start(id, text string) { await[*event.CallStarted](s, s.send(id, event.Followup, text)) }

// question returns the id of the one that a message leads to.
func (s scene) question(id, text string) string {
	seq := s.send(id, event.Followup, text)
	await[*event.LeaseEnded](s, seq)
	return await[*event.QuestionOpened](s, seq).ID
}

func (s scene) pad(turn func(id, text string)) {
	for i := 1; i == 1 || must(s.Info(s.ctx)).Seq < longEnough; i++ {
		turn(fmt.Sprint("more", i), "More.")
	}
}

// take keeps the lease's id in the session's metadata, unless name is empty.
func (s scene) take(name string) *steerway.Lease {
	work := must(s.rt.Take(s.ctx, event.WorkQuery{Session: s.ID(), Wait: 30 * time.Second}))
	if work == nil {
		panic("no worker was offered the turn of " + s.ID())
	}
	if name != "" {
		must(s.Configure(s.ctx, event.SettingsEdit{Metadata: map[string]string{name: work.Lease}}))
	}
	return must(s.rt.Lease(work.Lease))
}

// await returns the first event of a type whose seq is above after.
func await[B event.Body](s scene, after int64) (body B) {
	for e, err := range s.Events(s.ctx, after) {
		if err != nil {
			panic(fmt.Sprintf("waiting for %s in %s: %v", body.Type(), s.ID(), err))
		}
		if found, is := e.Body.(B); is {
			return found
		}
	}
	return body
}
