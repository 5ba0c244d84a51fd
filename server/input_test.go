package server_test

import (
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/server"
)

func TestBadInputNamesItsCauseAndChangesNothing(t *testing.T) {
	x := serve(t, steerway.Agent{Model: ok})
	x.send(`{"id":"m","text":"Context.","mode":"inject"}`)
	before := x.info()
	const send = "POST " + s + "/messages"
	for _, c := range []struct {
		status            int
		line, body, cause string
	}{
		{400, send, `{"text":"Hi."`, "not valid JSON"},
		{400, send, `{"text":"Hi."} {}`, "after top-level value"},
		{400, send, `text=Hi.`, "not valid JSON"},
		{400, send, "{\"text\":\"caf\xe9\"}", "not UTF-8"},
		{400, send, strings.Repeat("[", 100_000), "max depth"},
		{422, send, `["Hi."]`, "must be a JSON object"},
		{422, send, `null`, "must be a JSON object"},
		{422, send, ``, "blank"},
		{422, send, `{"text":" \n"}`, "blank"},
		{422, send, `{"text":"Hi.","mode":"stear"}`, `"stear" is not a mode`},
		{422, send, `{"text":"Hi.","mdoe":"steer"}`, `"mdoe" is not a field of this request; use one of: id, text, parts, mode`},
		{422, send, `{"text":"Hi.","Mode":"steer"}`, `"Mode" is not a field`},
		{422, send, `{"text":"Hi.","mode":"steer","mod\u0065":null}`, `"mode" is given twice`},
		{422, send + "?mode=steer", `{"text":"Hi."}`, `"mode" is not a query parameter`},
		{422, send, `{"text":7}`, "text must be a string"},
		{422, send, `{"text":"Hi.","urgent":"yes"}`, "urgent must be true or false"},
		{422, send, `{"text":"Hi.","turn":1e99}`, "turn must be a whole number"},
		{422, send, `{"text":"Hi.","turn":1.5}`, "turn must be a whole number"},
		{409, send, `{"text":"Hi.","turn":70.0}`, "turn 70 is not open"},
		{422, send, `{"parts":{}}`, "parts must be an array"},
		{422, send, `{"parts":[{"type":"text","txt":"Hi."}]}`, `"parts[0].txt" is not a field of this request; use one of: type, text`},
		{422, send, `{"parts":[{"type":"image","data":"%"}]}`, "parts[0].data must be a string in base64"},
		{413, send, `{"parts":[` + strings.Repeat("{},", 2000) + `{}]}`, "over 1000 items"},
		{413, send, `{"text":"` + strings.Repeat("a", 1<<20+1) + `"}`, "bytes of text"},
		{422, "POST " + s + "/interrupt", `{"message":{"txt":"Hi."}}`, `"message.txt"`},
		{422, "POST " + s + "/interrupt", `{"message":"Hi."}`, "message must be an object"},
		{422, "POST " + s + "/pause", `{"for":5}`, `"for" is not a field of this request; it takes none`},
		{422, "PUT " + s, `{"metadata":{"pr":42}}`, "metadata.pr must be a string"},
		{422, "PUT " + s, `{"agent":"nobody"}`, `"nobody"`},
		{422, "PUT /v1/sessions/a%2Fb", ``, "not a valid session id"},
		{422, "GET /v1/sessions?limit=many", ``, `limit is "many"`},
		{422, "GET /v1/sessions?limit=1&limit=2", ``, "more than once"},
		{422, "GET /v1/sessions?status=asleep", ``, `"asleep"`},
		{400, "GET /v1/sessions?prefix=%zz", ``, "percent-encode"},
		{422, "GET " + s + "/messages/m?wait=forever", ``, `"forever"`},
		{422, "GET " + s + "/messages/m?wait=done&timeout=301", ``, "1 to 300"},
		{422, "GET " + s + "/turns/last", ``, `"last"`},
		{422, "GET " + s + "/events?after=99", ``, "start from 0"},
		{422, "GET " + s + "/events?after=-1", ``, `after is "-1"`},
		{404, "GET /v1/sessions/none/events", ``, `"none"`},
		{404, "GET /v1/session", ``, "no route"},
		{404, "GET /v1//sessions", ``, "no route"},
		{404, "DELETE " + s + "/messages/..", ``, "no route"},
		{405, "DELETE " + s + "/messages/", ``, "use POST"},
		{405, "POST " + s, ``, "use DELETE, GET, HEAD, PUT"},
	} {
		if detail := as[event.Error](x.want(c.status, c.line, c.body)).Detail; !strings.Contains(detail, c.cause) {
			t.Errorf("%s %.60s: %q does not say %q", c.line, c.body, detail, c.cause)
		}
	}
	equal(t, x.info(), before)
	equal(t, len(as[event.SessionPage](x.want(200, "GET /v1/sessions", "")).Sessions), 1)
}

func TestBodiesAsPeopleSaveThem(t *testing.T) {
	x := serve(t, steerway.Agent{Model: ok})
	for _, body := range []string{
		"\uFEFF" + `{"text":"Café <b>","mode":"inject"}`,
		"\r\n{\r\n\t\"text\" : \"Caf\\u00e9 <b>\",\r\n\t\"mode\" : \"INJECT\"\r\n}\r\n",
		`{"id":null,"text":"Café <b>","parts": null ,"mode":null,"target":"next_step","wake":false,"create":null}`,
	} {
		r := as[event.Receipt](x.want(202, "POST "+s+"/messages/", body, "Content-Type", "text/plain"))
		equal(t, []any{r.Text, r.Mode}, []any{"Café <b>", event.Inject})
	}
}

// net/http hangs up half a second after the refusal, which a slow client would miss.
func TestAnOversizedBodyIsRefusedWithOrWithoutItsLength(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		x := serveInBubble(t, steerway.Agent{Model: ok})
		for _, path := range []string{s + "/messages", "/a2a"} {
			for _, length := range []int64{2<<20 + 1, -1} {
				req := x.request("POST "+path, strings.Repeat(" ", 2<<20+1))
				req.ContentLength = length
				status, r := x.do(req)
				equal(t, []any{status, as[event.Error](r).Code}, []any{413, event.ErrTooLarge})
			}
		}
	})
}

func TestABodyThatNeverEndsIsCutOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		x := serveInBubble(t, steerway.Agent{Model: ok})
		req := x.request("POST "+s+"/messages", "")
		body, writer := io.Pipe()
		defer writer.Close()
		req.Body, req.ContentLength = body, -1
		start := time.Now()
		status, _ := x.do(req)
		equal(t, []any{status, time.Since(start)}, []any{408, time.Minute})
	})
}

func TestAPanicIsLoggedAndBecomesAProblem(t *testing.T) {
	var log strings.Builder
	broken := must(server.New(&steerway.Runtime{}, server.Options{Token: secret, Logger: slog.New(slog.NewTextHandler(&log, nil))}))
	req, w := httptest.NewRequest(http.MethodGet, "/v1/sessions", nil), httptest.NewRecorder()
	req.Header.Set("Authorization", "Bearer "+secret)
	broken.ServeHTTP(w, req)
	r := reply{w.Header(), w.Body.Bytes()}
	checkReply(t, req, w.Code, r)
	equal(t, []any{w.Code, as[event.Error](r).Code}, []any{500, event.ErrInternal})
	equal(t, []bool{strings.Contains(log.String(), "nil pointer"), strings.Contains(w.Body.String(), "nil pointer")}, []bool{true, false})
}

func TestAServerNeedsAToken(t *testing.T) {
	if _, err := server.New(&steerway.Runtime{}, server.Options{Token: " \n"}); err == nil {
		t.Error("a blank token was taken")
	}
}
