package client_test

import (
	"context"
	"net/http"
	"reflect"
	"strings"
	"testing"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/client"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/steerwaytest"
)

func TestSessionHasTheLibrarysMethods(t *testing.T) {
	local, remote := reflect.ValueOf(&steerway.Session{}), reflect.ValueOf(&client.Session{})
	for method := range local.Type().Methods() {
		if twin := remote.MethodByName(method.Name); !twin.IsValid() || twin.Type() != local.Method(method.Index).Type() {
			t.Errorf("%s is missing or has another signature", method.Name)
		}
	}
}

func TestAConversationReadsAsItDoesInTheLibrary(t *testing.T) {
	ctx, building := t.Context(), steerwaytest.NewHold()
	build := steerway.Tool{Name: "build", Approval: steerway.Always, Run: func(ctx context.Context, _ *steerway.Call) (string, error) { return "", building.Wait(ctx) }}
	ask := steerwaytest.Say("May I?", event.Call{ID: "odd/id?", Tool: "build"})
	x, s := serve(t, steerway.Agent{Tools: []steerway.Tool{build}, Model: steerwaytest.NewModel(ask, ask, ok)})
	local := x.rt.Session(s.ID())

	equal(t, must(s.Configure(ctx, event.SettingsEdit{Title: new("Build")})).Created, true)
	equal(t, must(s.Pause(ctx)).Status, event.Paused)
	image := event.Message{ID: "m", Parts: []event.Part{{Type: event.ImagePart, MediaType: "image/png", Data: []byte{0, 255}}}}
	m := must(s.Send(ctx, image))
	equal(t, []bool{m.Repeat, must(s.Send(ctx, image)).Repeat}, []bool{false, true})
	equal(t, must(s.Image(ctx, m.Parts[0].Digest)), must(local.Image(ctx, m.Parts[0].Digest)))
	equal(t, must(s.Edit(ctx, "m", event.Edit{Text: new("Build <this>.")})).Text, "Build <this>.")
	equal(t, must(s.Inject(ctx, "CI is green.")).Mode, event.Inject)
	equal(t, must(s.AbridgedInfo(ctx, 0)).Inbox[1].TextLeftOut, len("CI is green."))
	equal(t, must(s.Cancel(ctx, must(s.Steer(ctx, "Wait.")).ID)).State, event.MessageCancelled)
	must(s.Resume(ctx))

	question := func() event.Question {
		equal(t, must(s.Wait(ctx, "m", event.UntilDone)).State, event.MessageDelivered)
		return must(s.Info(ctx)).Questions[0]
	}
	q := question()
	equal(t, must(s.Question(ctx, q.ID)), must(local.Question(ctx, q.ID)))
	equal(t, s.Answer(ctx, q.ID, event.Answer{Approve: new(true)}), nil)
	<-building.Reached()
	equal(t, s.CancelCall(ctx, q.Call), nil)
	equal(t, s.Dismiss(ctx, question().ID, "ana"), nil)
	equal(t, must(s.Wait(ctx, "m", event.UntilDone)).State, event.MessageCompleted)

	equal(t, *refused(t, errOf(s.Cancel(ctx, "m")), event.ErrNotPending).Receipt, must(s.Receipt(ctx, "m")))
	equal(t, must(s.Info(ctx)), must(local.Info(ctx)))
	equal(t, must(s.Question(ctx, q.ID)), must(local.Question(ctx, q.ID)))
	refused(t, errOf(s.Question(ctx, "q0")), event.ErrNotFound, "q0")
	equal(t, must(s.Turn(ctx, 1)), must(local.Turn(ctx, 1)))
	page := event.TranscriptQuery{Before: 25, Limit: 2}
	equal(t, must(s.Transcript(ctx, page)), must(local.Transcript(ctx, page)))
	query := event.SessionQuery{Status: event.Idle, Prefix: "s", Limit: 5}
	equal(t, must(x.client.Sessions(ctx, query)), must(x.rt.Sessions(ctx, query)))
	equal(t, must(s.Redact(ctx, "m")).Redacted, true)
	equal(t, must(s.Compact(ctx)).Compacting, true)
	equal(t, s.Delete(ctx), nil)
	refused(t, errOf(s.Info(ctx)), event.ErrNotFound)
}

func TestStandingApprovalsAreClearedByIDOrAllAtOnce(t *testing.T) {
	ctx := t.Context()
	build := steerway.Tool{Name: "build", Approval: steerway.Always, OffersAlways: true, Run: func(context.Context, *steerway.Call) (string, error) { return "", nil }}
	var calls []event.Call
	for _, target := range []string{"a", "b", "c"} {
		calls = append(calls, event.Call{ID: target, Tool: "build", Input: []byte(`{"target":"` + target + `"}`)})
	}
	_, s := serve(t, steerway.Agent{Tools: []steerway.Tool{build}, Model: steerwaytest.NewModel(steerwaytest.Say("", calls...), ok)})
	m := must(s.Followup(ctx, "Go."))
	var ids []string
	for range calls {
		must(s.Wait(ctx, m.ID, event.UntilDone))
		id := must(s.Info(ctx)).Questions[0].ID
		equal(t, s.Answer(ctx, id, event.Answer{Approve: new(true), Always: true}), nil)
		ids = append(ids, id)
	}
	refused(t, errOf(s.ClearApprovals(ctx, "")), event.ErrInvalid)
	left := must(s.ClearApprovals(ctx, ids[0], ids[2])).Approvals
	equal(t, []any{len(left), left[0].ID}, []any{1, ids[1]})
	equal(t, len(must(s.ClearApprovals(ctx)).Approvals), 0)
}

func TestALostReplyDoublesNoMessageAndNoStop(t *testing.T) {
	x, s := serve(t, steerway.Agent{Model: ok})
	x.faults <- loseReply
	x.faults <- badGateway
	m := must(s.Inject(t.Context(), "Once."))
	equal(t, x.requests.Load(), 3)
	equal(t, must(s.Info(t.Context())).Inbox, []event.Receipt{m})

	x.faults <- loseReply
	equal(t, must(s.Interrupt(t.Context(), event.Stop{Clear: true})).Cancelled, []string{m.ID})
}

func TestAChangeThatIsUnsafeToRepeatIsNotRepeated(t *testing.T) {
	x, s := serve(t, steerway.Agent{Model: ok})
	must(s.Configure(t.Context(), event.SettingsEdit{}))
	x.faults <- loseReply
	refused(t, errOf(s.Resume(t.Context())), event.ErrUnavailable, "may have been stored")
	equal(t, x.requests.Load(), 2)
}

func TestTheLastErrorSaysWhereAndWhatMayBeStored(t *testing.T) {
	x, s := serve(t, steerway.Agent{Model: ok})
	for range cap(x.faults) {
		x.faults <- badGateway
	}
	refused(t, errOf(s.Send(t.Context(), event.Message{ID: "m", Text: "Hi."})), event.ErrUnavailable, x.address, "502", `may have been stored: repeat it under the id "m"`)

	address := x.deafAddress(t)
	s = connect(address).Session("s")
	refused(t, errOf(s.Info(t.Context())), event.ErrUnavailable, address, "is running")
	refused(t, errOf(s.Followup(t.Context(), "Hi.")), event.ErrUnavailable, address, "Nothing was stored")
}

func TestWaitPollsAgainUntilItIsOver(t *testing.T) {
	working := steerwaytest.NewHold()
	x, s := serve(t, steerway.Agent{Model: working.Before(ok)})
	m := must(s.Followup(t.Context(), "Go."))
	x.faults <- func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		r.URL.RawQuery = "wait=done&timeout=1"
		server.ServeHTTP(w, r)
		working.Release()
	}
	equal(t, must(s.Wait(t.Context(), m.ID, event.UntilDone)).State, event.MessageCompleted)
}

func TestWhatWouldChangeOnTheWayIsRefused(t *testing.T) {
	x, s := serve(t, steerway.Agent{Model: ok})
	for _, id := range []string{"", ".", ".."} {
		refused(t, errOf(s.Cancel(t.Context(), id)), event.ErrInvalid)
		refused(t, errOf(x.client.Session(id).Info(t.Context())), event.ErrInvalid)
	}
	refused(t, errOf(s.Steer(t.Context(), "caf\xe9")), event.ErrInvalid, "UTF-8")
	equal(t, x.requests.Load(), 0)
	refused(t, errOf(x.client.Session("a/b?c").Info(t.Context())), event.ErrInvalid, `"a/b?c"`)
}

func TestAFileIsReadAsItWasBeforeAChange(t *testing.T) {
	before := []byte("caf\xe9\r\n\x00")
	write := steerway.Tool{Name: "write", Run: func(_ context.Context, call *steerway.Call) (string, error) {
		return "", call.SaveFile(steerway.FileEdit{Path: "/notes", Before: before, After: []byte("tea\n")})
	}}
	_, s := serve(t, steerway.Agent{Tools: []steerway.Tool{write}, Model: steerwaytest.NewModel(steerwaytest.Say("", event.Call{ID: "c", Tool: "write"}), ok)})
	must(s.Followup(t.Context(), "Write."))
	for e, err := range s.Events(t.Context(), 0) {
		if saved, is := must(e, err).Body.(*event.FileSaved); is {
			equal(t, must(s.SavedFile(t.Context(), saved.Before)), before)
			break
		}
	}
	refused(t, errOf(s.SavedFile(t.Context(), strings.Repeat("0", 64))), event.ErrNotFound, "file")
}

func TestAnOversizedBodyIsARefusalAndNoOutage(t *testing.T) {
	_, s := serve(t, steerway.Agent{Model: ok})
	image := event.Part{Type: event.ImagePart, MediaType: "image/png", Data: make([]byte, 16<<20)}
	refused(t, errOf(s.Send(t.Context(), event.Message{Parts: []event.Part{image}})), event.ErrTooLarge, "the body")
}

func TestAddressesAsPeopleTypeThem(t *testing.T) {
	x, _ := serve(t, steerway.Agent{Model: ok})
	for _, address := range []string{"http://" + x.address + "/agent", " HTTP://" + x.address + "/agent//\n"} {
		equal(t, errOf(must(client.New(address, token+"\r\n")).Sessions(t.Context(), event.SessionQuery{})), nil)
	}
	for _, address := range []string{"", "ftp://" + x.address, x.address + "/#token=x", "http://a b"} {
		if _, err := client.New(address, token); err == nil {
			t.Errorf("%q was taken", address)
		}
	}
}
