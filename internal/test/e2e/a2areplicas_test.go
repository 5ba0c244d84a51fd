//go:build unix

package e2e

import (
	"bufio"
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// peer calls one replica over A2A 1.0.
type peer struct {
	cluster
	at replica
}

type rpcReply[T any] struct {
	Result T
	Error  struct {
		Code    int
		Message string
	}
}

const unsupportedOperation = -32004

// open returns the reply to a request a line at a time, so that it may be a stream.
func (p peer) open(method string, params object) *bufio.Scanner {
	p.t.Helper()
	body := must(json.Marshal(object{"jsonrpc": "2.0", "id": 1, "method": method, "params": params}))
	req := must(http.NewRequestWithContext(p.ctx, http.MethodPost, p.at.url+"/a2a", strings.NewReader(string(body))))
	req.Header.Set("Authorization", "Bearer "+replicaToken)
	req.Header.Set("A2A-Version", "1.0")
	req.Close = true
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		p.t.Fatal(err)
	}
	p.t.Cleanup(func() { resp.Body.Close() })
	return bufio.NewScanner(resp.Body)
}

func rpc[T any](p peer, method string, params object) rpcReply[T] {
	p.t.Helper()
	reply := p.open(method, params)
	reply.Scan()
	return decode[rpcReply[T]](p.t, reply.Text())
}

func (r rpcReply[T]) result(t *testing.T) T {
	t.Helper()
	if r.Error.Code != 0 {
		t.Fatalf("refused: %+v", r.Error)
	}
	return r.Result
}

// a2aMessage is the params of a send that returns at once. to is a task, or else
// a context.
func a2aMessage(id, to, text string) object {
	field := "contextId"
	if strings.Contains(to, "/") {
		field = "taskId"
	}
	return object{
		"message":       object{"messageId": id, field: to, "role": "ROLE_USER", "parts": []object{{"text": text}}},
		"configuration": object{"returnImmediately": true},
	}
}

func (p peer) send(id, to, text string) string {
	p.t.Helper()
	return gist(rpc[struct{ Task *a2a.Task }](p, "SendMessage", a2aMessage(id, to, text)).result(p.t).Task)
}

func (p peer) task(method, id string) *a2a.Task {
	p.t.Helper()
	return rpc[*a2a.Task](p, method, object{"id": id}).result(p.t)
}

func (p peer) list() map[a2a.TaskID]string {
	p.t.Helper()
	tasks := map[a2a.TaskID]string{}
	for _, task := range rpc[a2a.ListTasksResponse](p, "ListTasks", object{}).result(p.t).Tasks {
		tasks[task.ID] = gist(task)
	}
	return tasks
}

// gist is a task's state and its reply.
func gist(task *a2a.Task) string {
	words := []string{strings.ToLower(strings.TrimPrefix(string(task.Status.State), "TASK_STATE_"))}
	for _, artifact := range task.Artifacts {
		words = append(words, artifact.Parts[0].Text())
	}
	return strings.Join(words, " ")
}

// subscriber is a task as a client rebuilds it from a stream.
type subscriber struct {
	t     *testing.T
	lines *bufio.Scanner
	task  *a2a.Task
}

// subscribe follows the task that tasked began.
func (p peer) subscribe() *subscriber {
	p.t.Helper()
	return p.stream("SubscribeToTask", object{"id": "s/task"})
}

func (p peer) stream(method string, params object) *subscriber {
	p.t.Helper()
	s := &subscriber{t: p.t, lines: p.open(method, params)}
	if !s.read() {
		p.t.Fatalf("the stream of %s is empty: %v", method, s.lines.Err())
	}
	return s
}

// read applies the next event, and reports false at the end of the stream.
func (s *subscriber) read() bool {
	s.t.Helper()
	for s.lines.Scan() {
		data, isData := strings.CutPrefix(s.lines.Text(), "data: ")
		if !isData {
			continue
		}
		switch e := decode[rpcReply[a2a.StreamResponse]](s.t, data).result(s.t).Event.(type) {
		case *a2a.Task:
			s.task = e
		case *a2a.TaskStatusUpdateEvent:
			s.task.Status = e.Status
		case *a2a.TaskArtifactUpdateEvent:
			if e.Append {
				e.Artifact.Parts[0] = a2a.NewTextPart(s.task.Artifacts[0].Parts[0].Text() + e.Artifact.Parts[0].Text())
			}
			s.task.Artifacts = []*a2a.Artifact{e.Artifact}
		}
		return true
	}
	return false
}

func (s *subscriber) sees(want string) {
	s.t.Helper()
	for gist(s.task) != want {
		if !s.read() {
			s.t.Fatalf("the stream ended (%v) with %q, want %q", s.lines.Err(), gist(s.task), want)
		}
	}
}

func (s *subscriber) ends(want string) {
	s.t.Helper()
	for s.read() {
	}
	if got := gist(s.task); got != want || s.lines.Err() != nil {
		s.t.Fatalf("the stream ended (%v) with %q, want %q", s.lines.Err(), got, want)
	}
}

// tasked begins the task s/task on one replica before there is another, so it
// runs there. It returns the stream of its send.
func (c cluster) tasked() (running, other peer, sender *subscriber, r *request) {
	running = peer{c, c.join()}
	sender = running.stream("SendStreamingMessage", a2aMessage("task", "s", "Review it."))
	r = c.model.next()
	return running, peer{c, c.join()}, sender, r
}

func TestAnA2ATaskIsReadSteeredAndAnsweredOnAnotherReplica(t *testing.T) {
	c := newCluster(t)
	running, other, sender, r := c.tasked()
	r.say("Reading")
	sender.sees("working Reading")

	equal(t, gist(other.task("GetTask", "s/task")), "working")
	equal(t, other.list(), map[a2a.TaskID]string{"s/task": "working"})
	watcher := other.subscribe()
	watcher.sees("working Reading")

	for _, at := range []peer{other, running} { // a retry may reach either
		equal(t, at.send("task", "s", "Review it."), "working")
		equal(t, at.send("steer", "s/task", "Only the tests."), "working")
	}
	r.answer(" it.")
	r = c.model.next()
	equal(t, r.said(), []string{"Review it.", "Only the tests."})

	r.call("ask_human", `{"question":"Which branch?"}`)
	sender.ends("input_required Reading it.")
	watcher.ends("input_required Reading it.")
	contains(t, other.task("GetTask", "s/task").Status.Message.Parts[0].Text(), "Which branch?")

	answerer := other.stream("SendStreamingMessage", a2aMessage("answer", "s/task", "main"))
	watcher = running.subscribe()
	r = c.model.next()
	contains(t, r.result(), "main")
	r.answer("They pass.")
	answerer.ends("completed Reading it.\n\nThey pass.")
	watcher.ends("completed Reading it.\n\nThey pass.")

	for _, at := range []peer{other, running} {
		equal(t, rpc[object](at, "SendMessage", a2aMessage("late", "s/task", "More.")).Error.Code, unsupportedOperation)
	}
	task := other.task("GetTask", "s/task")
	equal(t, task, running.task("GetTask", "s/task"))
	var history []string
	for _, m := range task.History {
		history = append(history, m.Parts[0].Text())
	}
	equal(t, history, []string{"Review it.", "Reading it.", "Only the tests.", "They pass."})
	equal(t, len(c.model.requests), 0)
}

func TestAnA2ATaskIsCancelledOnAnotherReplica(t *testing.T) {
	c := newCluster(t)
	running, other, sender, r := c.tasked()
	r.say("Chapter one")
	watcher := other.subscribe()
	watcher.sees("working Chapter one")
	withdrawn := running.stream("SendStreamingMessage", a2aMessage("withdrawn", "s", "Never mind."))
	behind := running.stream("SendStreamingMessage", a2aMessage("behind", "s", "Then this."))

	equal(t, gist(other.task("CancelTask", "s/withdrawn")), "canceled")
	withdrawn.ends("canceled")
	for _, at := range []peer{other, running} {
		equal(t, gist(at.task("CancelTask", "s/task")), "canceled Chapter one")
	}
	sender.ends("canceled Chapter one")
	watcher.ends("canceled Chapter one")
	behind.ends("input_required")
	for _, at := range []peer{other, running} {
		equal(t, at.list(), map[a2a.TaskID]string{"s/task": "canceled", "s/withdrawn": "canceled", "s/behind": "input_required"})
	}

	behind = other.stream("SendStreamingMessage", a2aMessage("release", "s/behind", "resume"))
	r = c.model.next()
	equal(t, r.said(), []string{"Review it.", "Then this."})
	r.answer("Done.")
	behind.ends("completed Done.")
	equal(t, gist(running.task("GetTask", "s/behind")), "completed Done.")
}

func TestAnA2ATaskOutlivesTheReplicaThatBeganIt(t *testing.T) {
	c := newCluster(t)
	c.lease = shortLease
	running, other, _, r := c.tasked()
	r.say("Lost words")
	watcher := other.subscribe()
	watcher.sees("working Lost words")

	running.at.kill()
	r = c.model.next()
	equal(t, r.said(), []string{"Review it."})
	r.say("They ")
	watcher.sees("working They ")
	r.answer("pass.")
	watcher.ends("completed They pass.")
	equal(t, other.list(), map[a2a.TaskID]string{"s/task": "completed"})
}
