package agui

import (
	"slices"
	"strings"
)

// maxReplayBytes bounds the text that a run keeps for its snapshots. Beyond it, a snapshot
// leaves out the oldest messages that the run has read from the log.
const maxReplayBytes = 8 << 20

// thread is the page's list of messages as it should be. Each run of the client has its own copy
// of that list, which may lack what an older run wrote. So a run first replays the log into a
// thread in silence, then sends it as a snapshot, and only then sends each change as an event.
type thread struct {
	session string
	send    func(any)
	// kept are the posted messages that the replay does not cover, and posted has all by id.
	kept   []Message
	posted map[string]Message
	// anchor is the message at whose delivery the replay begins, until it has.
	anchor string
	// items are in the conversation, and bytes is their size. The steers in waiting follow them.
	items, waiting []*item
	bytes          int

	// isLive says that changes are sent as events.
	isLive bool
	// shown has the ids in the client's copy, in its order. It leaves out results, which the
	// client itself keeps beside their calls.
	shown []string
	// isStale says that the client's copy differs in a way that only a snapshot can mend.
	isStale bool
	// open is the item whose text has been started and not ended.
	open *item
}

// item is a message that was made from the view.
type item struct {
	id, role string
	// seq is that of the update which put it in the conversation.
	seq  int64
	text []byte
	// name is the sender of a user's message.
	name string
	// calls are those of a reply. A result names its call, and has that call's status.
	calls        []toolCall
	call, status string
}

type toolCall struct{ id, tool, input string }

func newThread(session string, posted []Message, anchor string, send func(any)) *thread {
	t := &thread{session: session, send: send, anchor: anchor, posted: map[string]Message{}}
	isReplayed := false
	for _, m := range posted {
		isReplayed = isReplayed || m.Role == "user" && (anchor == "" || m.ID == anchor)
		if !isReplayed || m.Role == "system" || m.Role == "developer" {
			t.kept = append(t.kept, m)
		}
		if t.posted[m.ID] = m; m.Role != "tool" {
			t.shown = append(t.shown, m.ID)
		}
	}
	return t
}

func (t *thread) emit(e object) {
	if t.isLive {
		t.send(e)
	}
}

func (t *thread) goLive() {
	if !t.isLive {
		t.isLive, t.isStale = true, true
		t.repair()
	}
}

// settle leaves the client with the whole thread, and with nothing open.
func (t *thread) settle() {
	t.goLive()
	t.endText()
	t.repair()
}

// find returns the item of the conversation that has this id, or nil.
func (t *thread) find(id string) *item {
	for _, it := range slices.Backward(t.items) {
		if it.id == id {
			return it
		}
	}
	return nil
}

// insert puts an item in the conversation at an index.
func (t *thread) insert(at int, it *item) {
	t.items = slices.Insert(t.items, at, it)
	t.grow(it.size())
}

// grow counts more bytes, and drops the oldest items if there are too many.
func (t *thread) grow(bytes int) {
	for t.bytes += bytes; len(t.items) > 1 && (t.bytes > maxReplayBytes || t.items[0].role == "tool"); {
		t.bytes -= t.items[0].size()
		t.items[0], t.items = nil, t.items[1:]
	}
}

// remove takes items out of the conversation and out of those that wait.
func (t *thread) remove(matches func(*item) bool) {
	t.waiting = slices.DeleteFunc(t.waiting, func(it *item) bool {
		t.isStale = t.isStale || matches(it)
		return matches(it)
	})
	t.items = slices.DeleteFunc(t.items, func(it *item) bool {
		if !matches(it) {
			return false
		}
		t.bytes, t.isStale = t.bytes-it.size(), true
		return true
	})
}

// rewrite replaces an item's text, which no event can do.
func (t *thread) rewrite(it *item, text []byte) {
	t.bytes += len(text) - len(it.text)
	it.text, t.isStale = text, true
}

func (it *item) size() int {
	const overhead = 128
	size := overhead + len(it.text)
	for _, c := range it.calls {
		size += overhead + len(c.input)
	}
	return size
}

// repair sends a snapshot, if the client's copy needs one.
func (t *thread) repair() {
	if !t.isLive || !t.isStale {
		return
	}
	t.endText()
	items := slices.Concat(t.items, t.waiting)
	isWanted := map[string]bool{}
	for _, it := range items {
		isWanted[it.id] = true
	}
	messages := []any{}
	// order has the ids of all but results, and places the index of each in messages.
	var order []string
	var places []int
	add := func(id, role string, message any) {
		if role != "tool" {
			order, places = append(order, id), append(places, len(messages))
		}
		messages, isWanted[id] = append(messages, message), true
	}
	for _, m := range t.kept {
		if !isWanted[m.ID] {
			add(m.ID, m.Role, m.raw)
		}
	}
	for _, it := range items {
		add(it.id, it.role, t.encode(it))
	}
	// A snapshot never reorders what the client has. One that ends ahead of the first
	// misplaced message removes the rest, and the whole one then appends them in order.
	for i, id := range slices.DeleteFunc(t.shown, func(id string) bool { return !isWanted[id] }) {
		if i < len(order) && id != order[i] {
			t.send(object{"type": "MESSAGES_SNAPSHOT", "messages": messages[:places[i]]})
			break
		}
	}
	t.send(object{"type": "MESSAGES_SNAPSHOT", "messages": messages})
	t.shown, t.isStale = order, false
}

func (t *thread) encode(it *item) any {
	message := object{"id": it.id, "role": it.role, "content": string(it.text)}
	switch it.role {
	case "user":
		// The page's own version has the attachments.
		if own, has := t.posted[it.id]; has && own.Role == "user" && slices.Equal(strings.Fields(own.text()), strings.Fields(string(it.text))) {
			return own.raw
		}
		if it.name != "" {
			message["name"] = it.name
		}
	case "tool":
		message["toolCallId"], message["metadata"] = it.call, object{"status": it.status}
	}
	var calls []object
	for _, c := range it.calls {
		calls = append(calls, object{"id": c.id, "type": "function", "function": object{"name": c.tool, "arguments": c.input}})
	}
	if calls != nil {
		message["toolCalls"] = calls
	}
	return message
}
