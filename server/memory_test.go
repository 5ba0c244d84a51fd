package server_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/steerwaytest"
)

// serveWithLittleMemory has budgets of 4 MiB for bodies and for replies, and 8 MiB for turns.
func serveWithLittleMemory(t *testing.T, model steerway.Model) *site {
	return open(&site{t: t, agent: steerway.Agent{Model: model}, bubble: true, memory: 32 << 20})
}

func injectOf(bytes int) string {
	return fmt.Sprintf(`{"mode":"inject","text":%q}`, strings.Repeat("x", bytes))
}

// begunReply is a reply whose body may be left unread.
type begunReply struct {
	status int
	body   io.ReadCloser
}

// inBackground makes a request, and does not wait for its reply. The test's end ends it.
func (x *site) inBackground(req *http.Request) <-chan begunReply {
	replied := make(chan begunReply, 1)
	go func() {
		if resp, err := x.http.Client().Do(req); err == nil {
			context.AfterFunc(req.Context(), func() { resp.Body.Close() })
			replied <- begunReply{resp.StatusCode, resp.Body}
		}
	}()
	return replied
}

func TestSlowUploadsHoldUpOnlyTheLargeBodiesOfTheirTenant(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		x := serveWithLittleMemory(t, ok)
		ana, bo := x.token("ana", "a-", "send", "control"), x.token("bo", "b-", "send")
		large := injectOf(400 << 10)
		var rests []*io.PipeWriter
		var replies []<-chan begunReply
		for range 3 {
			body, rest := io.Pipe()
			defer rest.Close()
			req := x.request("POST /v1/sessions/a-1/messages", large, ana...)
			req.Body = io.NopCloser(io.MultiReader(strings.NewReader(large[:len(large)-1]), body))
			rests, replies = append(rests, rest), append(replies, x.inBackground(req))
			synctest.Wait()
		}
		bodies := x.handler.Memory()["bodies"]
		equal(t, bodies, steerway.MemoryBudget{Size: 4 << 20, Used: 4 * int64(len(large)), Waiting: 2})

		start := time.Now()
		x.want(202, "POST /v1/sessions/b-1/messages", large, bo...)
		x.want(202, "POST /v1/sessions/a-1/messages", injectOf(10), ana...)
		x.want(200, "POST /v1/sessions/a-1/interrupt", "{}", ana...)
		x.want(200, "GET /healthz", "")
		equal(t, time.Since(start), 0)

		finish := func(i int) int {
			must(rests[i].Write([]byte("}")))
			rests[i].Close()
			resp := <-replies[i]
			must(io.Copy(io.Discard, resp.body))
			return resp.status
		}
		equal(t, finish(0), 202)
		refusal := x.want(503, "POST /v1/sessions/a-1/messages", large, ana...)
		equal(t, refusal.header.Get("Retry-After"), "1")
		mentions(t, string(refusal.body), "no memory to spare")
		equal(t, []int{finish(1), finish(2)}, []int{202, 503})
		x.want(202, "POST /v1/sessions/a-1/messages", large, ana...)
		synctest.Wait()
		bodies = x.handler.Memory()["bodies"]
		equal(t, bodies, steerway.MemoryBudget{Size: 4 << 20, Refused: 2})
	})
}

func TestStalledReplaysStayWithinTheirTenantsShare(t *testing.T) {
	for _, stream := range []string{"events", "view"} {
		t.Run(stream, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				x := serveWithLittleMemory(t, ok)
				for range 20 {
					x.send(injectOf(100 << 10))
				}
				ana, bo := x.token("ana", "s", "read"), x.token("bo", "", "read")
				ctx, leave := context.WithCancel(t.Context())
				defer leave()
				for range 10 {
					<-x.inBackground(x.request("GET "+s+"/"+stream, "", ana...).WithContext(ctx))
				}
				synctest.Wait()
				replies := x.handler.Memory()["replies"]
				if replies.Used == 0 || replies.Used > replies.Size/2 || replies.Waiting == 0 {
					t.Fatalf("ten stalled readers left the budget at %+v", replies)
				}

				start := time.Now()
				reader := newListener(t, (<-x.inBackground(x.request("GET "+s+"/"+stream, "", bo...))).body)
				for texts := 0; texts < 20; {
					texts += strings.Count(reader.frame()["data"], strings.Repeat("x", 100<<10))
				}
				equal(t, time.Since(start), 0)

				leave()
				reader.Close()
				synctest.Wait()
				replies = x.handler.Memory()["replies"]
				equal(t, replies, steerway.MemoryBudget{Size: 4 << 20})
			})
		})
	}
}

func TestOnlyAReadOfTheSessionCarriesAFullInbox(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		x := serveWithLittleMemory(t, ok)
		sizes := func(session event.Session) (all [][2]int) {
			for _, m := range session.Inbox {
				all = append(all, [2]int{len(m.Text), m.TextLeftOut})
			}
			return all
		}
		for _, size := range []int{40_000, 40_000, 900_000, 5} {
			x.send(injectOf(size))
		}
		equal(t, sizes(x.info()), [][2]int{{40_000, 0}, {40_000, 0}, {900_000, 0}, {5, 0}})

		// A reader who stalls on the whole inbox takes all the room that its tenant has.
		<-x.inBackground(x.request("GET "+s, ""))
		abridged := [][2]int{{40_000, 0}, {0, 40_000}, {0, 900_000}, {5, 0}}
		equal(t, sizes(as[event.Session](x.want(200, "POST "+s+"/pause", ""))), abridged)
		seq := as[event.Session](x.want(200, "POST "+s+"/resume", "")).Seq
		view := newListener(t, (<-x.inBackground(x.request(fmt.Sprintf("GET %s/view?after=%d", s, seq), "", x.token("bo", "", "read")...))).body)
		equal(t, sizes(*decoded[event.Frame]([]byte(view.frame()["data"])).Updates[0].Session), abridged)
		view.Close()
		x.listen(fmt.Sprintf("?after=%d", seq)).Close()
		x.refused(503, event.ErrUnavailable, "GET "+s, "")
	})
}

func TestALargeInboxIsSentInPiecesThatMakeUpTheSession(t *testing.T) {
	x := serve(t, steerway.Agent{Model: ok})
	x.want(201, "PUT "+s, `{"title":"<a> }\n","metadata":{"inbox":"[]"}}`)
	for _, size := range []int{40_000, 5, 40_000} {
		x.send(injectOf(size))
	}
	resp := must(x.http.Client().Do(x.request("GET "+s, ""))) //nolint:bodyclose // the next line closes it
	defer resp.Body.Close()
	body := must(io.ReadAll(resp.Body))
	equal(t, []any{resp.ContentLength, resp.Header.Get("Content-Type"), bytes.Count(body, []byte("\n"))}, []any{int64(-1), "application/json", 1})
	equal(t, bytes.Count(body, []byte(`"inbox":[`)), 1)
	equal(t, decoded[any](body), decoded[any](must(json.Marshal(must(x.rt.Session("s").Info(t.Context()))))))
}

func TestATurnWaitsForRoomAndCanBeStoppedMeanwhile(t *testing.T) {
	image := bytes.Repeat([]byte{7}, 1200<<10)
	for name, message := range map[string]string{
		"image": fmt.Sprintf(`{"id":"m","parts":[{"type":"image","media_type":"image/png","data":%q}]}`, base64.StdEncoding.EncodeToString(image)),
		"text":  fmt.Sprintf(`{"id":"m","text":%q}`, strings.Repeat("x", 900<<10)),
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				asked, reply := make(chan string, 9), make(chan struct{})
				x := serveWithLittleMemory(t, steerwaytest.ModelFunc(func(ctx context.Context, req steerway.Request, _ func(steerway.Chunk)) (event.Reply, error) {
					if ctx.Err() != nil {
						return event.Reply{}, ctx.Err()
					}
					if parts := req.History[0].Parts; len(parts) > 0 && !bytes.Equal(parts[0].Data, image) {
						t.Errorf("the model of %s got an image of %d bytes", req.Session, len(parts[0].Data))
					}
					asked <- req.Session
					select {
					case <-reply:
					case <-ctx.Done():
					}
					return event.Reply{Text: "Seen."}, ctx.Err()
				}))
				ana, bo := x.token("ana", "a-", "send"), x.token("bo", "b-", "send")
				for _, session := range []string{"a-1", "a-2", "a-3"} {
					x.want(202, "POST /v1/sessions/"+session+"/messages", message, ana...)
					synctest.Wait()
				}
				equal(t, x.rt.TurnMemory().Waiting, 2)
				x.want(202, "POST /v1/sessions/b-1/messages", message, bo...)
				equal(t, []string{<-asked, <-asked}, []string{"a-1", "b-1"})

				start := time.Now()
				x.want(202, "POST /v1/sessions/a-4/messages", `{"text":"Hello."}`, ana...)
				equal(t, <-asked, "a-4")
				equal(t, as[event.Report](x.want(200, "POST /v1/sessions/a-2/interrupt", "")).Outcome, event.Interrupted)
				if waited := time.Since(start); waited > 100*time.Millisecond {
					t.Fatalf("a small turn and a stop waited %v on the bubble's clock", waited)
				}

				close(reply)
				equal(t, as[event.Receipt](x.want(200, "GET /v1/sessions/a-3/messages/m?wait=done", "")).State, event.MessageCompleted)
				synctest.Wait()
				equal(t, x.rt.TurnMemory(), steerway.MemoryBudget{Size: 8 << 20})
			})
		})
	}
}

func TestAViewRepeatsTheTextsOfALargeInboxInSmallFrames(t *testing.T) {
	x := serve(t, steerway.Agent{Model: ok})
	const size = 40 << 10
	for range 10 {
		x.send(injectOf(size))
	}
	x.done(x.send(`{"text":"Go."}`).ID)
	end := x.info().Seq
	// endedAfter returns the cursor of the frame in which each large message ends.
	endedAfter := func(after string) (cursors []string) {
		view := newListener(t, (<-x.inBackground(x.request(fmt.Sprintf("GET %s/view?until=%d&after=%s", s, end, url.QueryEscape(after)), ""))).body)
		for fields := view.frame(); fields != nil; fields = view.frame() {
			if len(fields["data"]) > 3*size {
				t.Errorf("a frame has %d bytes", len(fields["data"]))
			}
			frame := decoded[event.Frame]([]byte(fields["data"]))
			for _, u := range frame.Updates {
				if m := u.Message; m != nil && m.Mode == event.Inject {
					if equal(t, []int{len(m.Text), m.TextLeftOut}, []int{size, 0}); m.Change == event.ChangeEnded {
						cursors = append(cursors, frame.Cursor)
					}
				}
			}
		}
		return cursors
	}
	cursors := endedAfter("0")
	equal(t, len(cursors), 10)
	equal(t, len(endedAfter(cursors[5])), 10)
}

// stallUpload begins a request with a large body, and never sends its last byte.
func (x *site) stallUpload(line string, headers ...string) {
	large := injectOf(900 << 10)
	body, rest := io.Pipe()
	x.t.Cleanup(func() { rest.Close() })
	req := x.request(line, large, headers...)
	req.Body = io.NopCloser(io.MultiReader(strings.NewReader(large[:len(large)-1]), body))
	x.inBackground(req)
	synctest.Wait()
}

func TestATenantAndItsWorkerLeaveRoomForAnotherTenant(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		x := serveWithLittleMemory(t, ok)
		ana, bo := x.token("ana", "a-", "send", "work"), x.token("bo", "b-", "send")
		x.stallUpload("POST /v1/sessions/a-1/messages", ana...)
		x.stallUpload("POST /v1/leases/any/fail", ana...)
		x.want(202, "POST /v1/sessions/b-1/messages", injectOf(400<<10), bo...)
	})
}

func TestLongStopsAndAnswersPassAFullBudgetOfBodies(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		x := serveWithLittleMemory(t, ok)
		ana, bo := x.token("ana", "a-", "send", "control", "answer"), x.token("bo", "b-", "send")
		x.want(202, "POST /v1/sessions/a-1/messages", injectOf(10), ana...)
		x.stallUpload("POST /v1/sessions/a-1/messages", ana...)
		x.stallUpload("POST /v1/sessions/b-1/messages", bo...)
		bodies := x.handler.Memory()["bodies"]
		equal(t, bodies.Used, bodies.Size)

		start, long := time.Now(), fmt.Sprintf(`{"text":%q}`, strings.Repeat("x", 100<<10))
		x.want(404, "POST /v1/sessions/a-1/questions/none/answer", long, ana...)
		x.want(200, "POST /v1/sessions/a-1/interrupt", `{"message":`+long+`}`, ana...)
		equal(t, time.Since(start), 0)
	})
}
