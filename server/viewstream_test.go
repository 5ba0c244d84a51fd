package server_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/client"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/steerwaytest"
)

// viewer reads a session's view, one connection for each stretch, as a front end would that
// keeps losing its connection.
type viewer struct {
	x      *site
	header []string
	cursor string
	shown  []string
}

// until reads frames up to the one that has an update which is described as last.
func (v *viewer) until(last string) {
	v.x.t.Helper()
	resp := must(v.x.http.Client().Do(v.x.request("GET "+s+"/view", "", append([]string{"Last-Event-ID", v.cursor}, v.header...)...))) //nolint:bodyclose // the next line closes it
	defer resp.Body.Close()
	frames := newListener(v.x.t, resp.Body)
	for found := false; !found; {
		fields := frames.frame()
		checkSchema(v.x.t, "Frame", []byte(fields["data"]))
		frame := decoded[event.Frame]([]byte(fields["data"]))
		equal(v.x.t, fields["id"], frame.Cursor)
		v.cursor = frame.Cursor
		for _, u := range frame.Updates {
			line := describe(u)
			if found = found || line == last; line != "" && u.Session == nil {
				v.shown = append(v.shown, line)
			}
		}
	}
}

func describe(u event.Update) string {
	switch {
	case u.Text != nil:
		return "+" + u.Text.Text
	case u.Draft != nil:
		return strings.TrimSpace("writing " + u.Draft.Tool + " " + u.Draft.Gist)
	case u.Reply != nil:
		return fmt.Sprintf("reply %q appended=%t", u.Reply.Text, u.Reply.Appended)
	case u.Call != nil && u.Call.Change == event.ChangeEnded:
		return fmt.Sprintf("%s %s appended=%t", u.Call.Tool, u.Call.Status, u.Call.Appended)
	case u.Turn != nil && u.Turn.Change == event.ChangeEnded:
		return "answer " + u.Turn.Text
	case u.Session != nil:
		return fmt.Sprintf("%s needs %q", u.Session.Status, u.Session.Needs)
	}
	return ""
}

func TestAViewResumesInTheMiddleOfStreamedText(t *testing.T) {
	half, named, printed := steerwaytest.NewHold(), steerwaytest.NewHold(), steerwaytest.NewHold()
	x := serve(t, steerway.Agent{
		Model: steerwaytest.NewModel(func(ctx context.Context, _ steerway.Request, emit func(steerway.Chunk)) (event.Reply, error) {
			emit(steerway.Chunk{Text: "Hé"})
			_ = half.Wait(ctx)
			emit(steerway.Chunk{Call: &steerway.CallChunk{Tool: "build", Input: `{"path":"a.go",`}})
			_ = named.Wait(ctx)
			return event.Reply{Text: "Héllo", Calls: []event.Call{steerwaytest.Call("build", map[string]string{"path": "a.go"})}}, nil
		}, func(context.Context, steerway.Request, func(steerway.Chunk)) (event.Reply, error) {
			return event.Reply{Text: "Done."}, nil
		}),
		Tools: []steerway.Tool{{Name: "build", Run: func(ctx context.Context, c *steerway.Call) (string, error) {
			_, _ = io.WriteString(c.Output, "one ")
			return "one two", printed.Wait(ctx)
		}}},
	})
	x.send(`{"id":"m","text":"Build."}`)
	owner, reader := &viewer{x: x}, &viewer{x: x, header: x.token("ana", "s", "read")}
	<-half.Reached()
	owner.until("+Hé")
	reader.until("+Hé")
	half.Release()
	<-named.Reached()
	owner.until("writing build a.go")
	reader.until("writing build")
	named.Release()
	<-printed.Reached()
	owner.until("+one ")
	printed.Release()
	x.done("m")
	owner.until("answer Done.")
	reader.until("answer Done.")
	equal(t, owner.shown, []string{
		"+Hé", "writing build a.go", "+llo", `reply "Héllo" appended=true`, "+one ", "+two", "build completed appended=true",
		`reply "Done." appended=false`, "answer Done.",
	})
	equal(t, reader.shown, []string{
		"+Hé", "writing build", "+llo", `reply "Héllo" appended=true`, "build completed appended=false", `reply "Done." appended=false`, "answer Done.",
	})
}

func TestAViewSaysWhenAPausedSubagentNeedsAPerson(t *testing.T) {
	working := steerwaytest.NewHold()
	x := serve(t, steerway.Agent{
		Model: steerwaytest.NewModel(steerwaytest.Say("", steerwaytest.Call("delegate", nil)), working.Before(steerwaytest.Say("", steerwaytest.Call("none", nil))), ok, ok),
		Tools: []steerway.Tool{{Name: "delegate", Run: func(_ context.Context, c *steerway.Call) (string, error) { return "", c.Delegate("Work.", "") }}},
	})
	x.send(`{"id":"m","text":"Delegate."}`)
	<-working.Reached()
	x.want(200, "POST "+s+"~1/pause", "")
	v := &viewer{x: x}
	v.until(`running needs ""`)
	working.Release()
	v.until(`running needs "resume"`)
	x.want(200, "POST "+s+"/resume", "")
	v.until("answer Done.")
}

func TestAViewTakesARangeAndRefusesAMadeUpCursor(t *testing.T) {
	x := serve(t, steerway.Agent{Model: ok})
	x.refused(404, event.ErrNotFound, "GET "+s+"/view", "")
	x.done(x.send(`{"text":"One."}`).ID)
	between := x.info().Seq
	x.done(x.send(`{"text":"Two."}`).ID)
	end := x.info().Seq
	for _, cursor := range []string{"x", "-1", "1.", "01", "1.0.t-1", "1.0.t--1-1", "999"} {
		x.refused(422, event.ErrInvalid, "GET "+s+"/view?after="+cursor, "")
	}
	requests := 0
	remote := must(client.New(x.http.URL, secret)).WithHTTPClient(&http.Client{Transport: roundTripper(func(r *http.Request) (*http.Response, error) {
		requests++
		return x.http.Client().Transport.RoundTrip(r)
	})}).Session("s")
	for want, q := range map[string]event.ViewQuery{
		"One.": {Until: between}, "Two.": {Last: end - between, Until: end}, "": {After: fmt.Sprint(end), Until: between},
	} {
		var got strings.Builder
		for frame, err := range remote.View(t.Context(), q) {
			equal(t, err, nil)
			for _, u := range frame.Updates {
				if u.Message != nil && u.Message.Change == event.ChangeDelivered {
					got.WriteString(u.Message.Text)
				}
			}
		}
		equal(t, got.String(), want)
	}
	equal(t, requests, 3)
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }
