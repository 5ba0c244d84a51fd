package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"
)

// A caller makes requests to one server with one token. An unexpected reply fails its trial.
type caller struct {
	t          *trial
	url, token string
}

type object = map[string]any

// apiReply holds the fields that the rows read, of whichever route.
type apiReply struct {
	Token, Code, Outcome, Lease string
	Seq, Step                   int
	Sessions                    []struct{}

	status    string
	succeeded bool
}

var sharedClient = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 128}}

// open sends the parts as one body, and returns once the reply's headers have come. If
// none do, the status is 0.
func (c caller) open(ctx context.Context, method, path string, parts ...[]byte) *http.Response {
	request, err := http.NewRequestWithContext(ctx, method, c.url+path, nil)
	if err == nil {
		for _, part := range parts {
			request.ContentLength += int64(len(part))
		}
		if request.ContentLength > 0 {
			request.Body = io.NopCloser(new(net.Buffers(parts)))
		}
		request.Header.Set("Authorization", "Bearer "+c.token)
		var response *http.Response
		if response, err = sharedClient.Do(request); err == nil {
			return response
		}
	}
	return &http.Response{Status: err.Error(), Body: http.NoBody}
}

// try returns the reply whatever its status.
func (c caller) try(method, path string, body object) (r apiReply) {
	var encoded []byte
	if body != nil {
		encoded, _ = json.Marshal(body) // the rows' bodies hold only plain values
	}
	response := c.open(c.t.ctx, method, path, encoded)
	defer response.Body.Close()
	if content, _ := io.ReadAll(response.Body); json.Valid(content) {
		c.t.check(json.Unmarshal(content, &r))
	}
	r.status, r.succeeded = response.Status, response.StatusCode/100 == 2
	return r
}

// must requires a success.
func (c caller) must(method, path string, body object) apiReply {
	r := c.try(method, path, body)
	if !r.succeeded {
		c.unexpected(method+" "+path, r.status+" "+r.Code)
	}
	return r
}

func (c caller) unexpected(request, answer string) {
	c.t.sleep(200 * time.Millisecond) // if the server is dying, that is the cause to report
	c.t.fail(fmt.Errorf("%s: %s", request, answer))
}

// tenant returns a caller whose token reaches the sessions that begin with "name:".
func (c caller) tenant(name string) caller {
	c.token = c.must("POST", "/v1/tokens", object{"name": name, "prefix": name + ":", "scopes": []string{"read", "send"}}).Token
	return c
}

func sessionPath(session string) string { return "/v1/sessions/" + session }

func (c caller) inject(session, id, text string) {
	c.must("POST", sessionPath(session)+"/messages", object{"id": id, "text": text, "mode": "inject"})
}

// wake sends a follow-up whose id is also its text.
func (c caller) wake(session, id string) {
	c.must("POST", sessionPath(session)+"/messages", object{"id": id, "text": id})
}

// completes waits for the end of a message's turn, and reports whether it went well.
func (c caller) completes(session, id string) bool {
	for c.t.ctx.Err() == nil {
		if r := c.must("GET", sessionPath(session)+"/messages/"+id+"?wait=done", nil); r.Outcome != "" {
			return r.Outcome == "completed"
		}
		c.t.sleep(10 * time.Millisecond)
	}
	return false
}

// turn requires a whole turn to go well.
func (c caller) turn(session, id string) {
	if c.wake(session, id); !c.completes(session, id) {
		c.t.fail(fmt.Errorf("the turn of %s did not complete", session))
	}
}
