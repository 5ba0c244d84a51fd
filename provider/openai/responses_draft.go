package openai

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/provider/internal/endpoint"
)

// itemOverhead is about what an item takes in Raw if it holds nothing.
const itemOverhead = 32

// responseDraft is a response that is still arriving. It goes by the order of
// events, since llama.cpp numbers neither them nor its items.
type responseDraft struct {
	endpoint.Tally
	emit            func(steerway.Chunk)
	text, reasoning prose
	meter           *endpoint.Meter
	summaryIndex    int64
	items           []item
	calls           callList
	cut             bool
	// open lists the calls that have begun and are not finished. They are taken in
	// this order, so they come next in the reply.
	open []*openCall
	// finished holds what was shown of each of the reply's calls.
	finished []*streamedCall
	// begun lists the messages and calls that have begun and are not yet among items.
	begun []begunItem
}

// begunItem keeps a place in the reply, since a gateway may finish items in another order.
type begunItem struct {
	kind, callID string
	// done is a finished call that waits for the items before it.
	done gjson.Result
}

// openCall is a call whose input is still arriving.
type openCall struct {
	item, id, tool string
	// shown is nil while the call's place is in doubt: it, or an open call before
	// it, may be a host's repeat of an earlier one.
	shown *streamedCall
}

// prose is the text of several items, each in a paragraph of its own.
type prose struct {
	strings.Builder
	// open says that the present item has text here already.
	open bool
}

// write returns what it added.
func (p *prose) write(text string) string {
	if text == "" {
		return ""
	}
	if !p.open && p.Len() > 0 {
		text = paragraphBreak + text
	}
	p.open = true
	p.WriteString(text)
	return text
}

// count takes the usage from the response that an event carries, if it carries one.
func (d *responseDraft) count(response gjson.Result) {
	d.meter.Name(response.Get("model").Str)
	if usage := response.Get("usage"); usage.IsObject() {
		d.meter.Report(endpoint.Tokens(usage, "input_tokens"), endpoint.Tokens(usage, "output_tokens"), endpoint.Tokens(usage, "input_tokens_details.cached_tokens"))
	}
}

func (d *responseDraft) add(kind string, frame gjson.Result) {
	switch kind {
	case "response.output_text.delta", "response.refusal.delta":
		d.say(frame.Get("delta").Str)
	case "response.reasoning_summary_text.delta", "response.reasoning_text.delta":
		if index := frame.Get("summary_index").Int(); index != d.summaryIndex {
			d.summaryIndex, d.reasoning.open = index, false
		}
		d.think(frame.Get("delta").Str)
	case "response.output_item.added":
		switch added := frame.Get("item"); added.Get("type").Str {
		case callItem:
			d.beginCall(added)
		case messageItem:
			d.begun = append(d.begun, begunItem{kind: messageItem})
		}
	case "response.function_call_arguments.delta":
		d.extendCall(frame.Get("item_id").Str, frame.Get("delta").Str)
	case "response.output_item.done":
		d.addInOrder(frame.Get("item"))
	}
}

// addInOrder holds a finished call back until the messages and calls that began before it have finished.
func (d *responseDraft) addInOrder(finished gjson.Result) {
	kind, callID := finished.Get("type").Str, finished.Get("call_id").Str
	i := slices.IndexFunc(d.begun, func(b begunItem) bool { return b.kind == kind && b.callID == callID && !b.done.Exists() })
	if i > 0 && kind == callItem {
		d.begun[i].done = gjson.Parse(d.Keep(finished.Raw))
		return
	}
	if i < 0 && kind == callItem && d.holds(finished) {
		return
	}
	d.addItem(finished)
	if i >= 0 {
		d.begun = slices.Delete(d.begun, i, i+1)
	}
	for len(d.begun) > 0 && d.begun[0].done.Exists() {
		d.addItem(d.begun[0].done)
		d.begun = d.begun[1:]
	}
}

// holds reports whether a finished call is a host's repeat of one that is held back.
func (d *responseDraft) holds(finished gjson.Result) bool {
	call := readCall(finished, &endpoint.Tally{})
	return call.ID != "" && slices.ContainsFunc(d.begun, func(b begunItem) bool {
		return b.callID == call.ID && b.done.Exists() && action(readCall(b.done, &endpoint.Tally{})) == action(call)
	})
}

func (d *responseDraft) beginCall(added gjson.Result) {
	call := &openCall{item: d.Keep(added.Get("id").Str), id: d.Keep(added.Get("call_id").Str), tool: d.Keep(added.Get("name").Str)}
	resembles := func(id, tool string) bool { return id != "" && id == call.id && tool == call.tool }
	inDoubt := slices.ContainsFunc(d.calls.all, func(c event.Call) bool { return resembles(c.ID, c.Tool) }) ||
		slices.ContainsFunc(d.open, func(c *openCall) bool { return c.shown == nil || resembles(c.id, c.tool) })
	if !inDoubt {
		call.shown = &streamedCall{place: len(d.calls.all) + len(d.open)}
		call.shown.extend(d.emit, call.id, call.tool, "")
	}
	d.open, d.begun = append(d.open, call), append(d.begun, begunItem{kind: callItem, callID: call.id})
}

// extendCall takes a piece that names no open item to be of the latest call.
func (d *responseDraft) extendCall(item, piece string) {
	i := slices.IndexFunc(d.open, func(c *openCall) bool { return item != "" && c.item == item })
	if i < 0 {
		i = len(d.open) - 1
	}
	if i >= 0 && d.open[i].shown != nil {
		d.open[i].shown.extend(d.emit, "", "", piece)
	}
}

// finishCall shows the rest of a call, and reports false if it is a repeat.
func (d *responseDraft) finishCall(call event.Call) bool {
	shown := &streamedCall{place: len(d.calls.all)}
	isNew := d.calls.add(call) == shown.place
	if len(d.open) > 0 && (isNew || d.open[0].shown == nil) {
		shown, d.open = cmp.Or(d.open[0].shown, shown), d.open[1:]
	}
	if !isNew {
		return false
	}
	d.finished = append(d.finished, shown)
	// An empty input is not shown yet, since the response's last list may replace it.
	if shown.length == 0 && string(call.Input) == "{}" {
		call.Input = nil
	}
	if !differ(shown.id, call.ID) {
		shown.catchUp(d.emit, call.ID, call.Tool, call.Input)
	}
	return true
}

func (d *responseDraft) say(text string) {
	if text != "" {
		d.emit(steerway.Chunk{Text: d.text.write(d.Keep(text))})
	}
}

func (d *responseDraft) think(text string) {
	if text != "" {
		d.emit(steerway.Chunk{Reasoning: d.reasoning.write(d.Keep(text))})
	}
}

// addItem takes in a finished item, and shows its text if no delta has.
func (d *responseDraft) addItem(finished gjson.Result) {
	kept := item{Type: d.Keep(finished.Get("type").Str), ID: d.Keep(finished.Get("id").Str)}
	switch kept.Type {
	case reasoningItem:
		kept.Reasoning = json.RawMessage(d.Keep(finished.Raw))
		if !d.reasoning.open {
			d.think(paragraphs(textOf(finished.Get("summary"), paragraphBreak), textOf(finished.Get("content"), "")))
		}
		d.reasoning.open = false
	case messageItem:
		kept.Text, kept.Phase = d.Keep(textOf(finished.Get("content"), "")), d.Keep(finished.Get("phase").Str)
		if !d.text.open {
			d.say(kept.Text)
		}
		d.text.open = false
		d.cut = d.cut || finished.Get("status").Str == "incomplete"
	case callItem:
		d.cut = d.cut || finished.Get("status").Str == "incomplete"
		if !d.finishCall(readCall(finished, &d.Tally)) {
			return
		}
	default:
		return
	}
	d.Size += itemOverhead
	d.items = append(d.items, kept)
}

// addRest takes from the response's last list what no event had finished. Some
// hosts give new IDs there, so a call is also known by what it does, and other
// items by their number.
func (d *responseDraft) addRest(output []gjson.Result) {
	d.addBegun(output)
	places, had := map[string]int{}, map[string]int{}
	for _, it := range d.items {
		had[it.Type]++
	}
	listedIDs := map[string]bool{}
	for _, listed := range output {
		listedIDs[listed.Get("call_id").Str] = true
	}
	for i, call := range d.calls.all {
		if call.ID != "" && listedIDs[call.ID] {
			places[call.ID] = i
		} else {
			had[action(call)]++
		}
	}
	for _, listed := range output {
		key := listed.Get("type").Str
		if key == callItem {
			call := readCall(listed, &endpoint.Tally{})
			if i, known := places[call.ID]; known {
				if early := &d.calls.all[i]; string(early.Input) == "{}" || !json.Valid(early.Input) {
					early.Input = call.Input
					d.Size += len(call.Input)
					d.finished[i].catchUp(d.emit, call.ID, call.Tool, call.Input)
				}
				continue
			}
			key = action(call)
		}
		if had[key]--; had[key] < 0 {
			d.addItem(listed)
		}
	}
}

// addBegun takes in the calls that are still held back. One that began before them, and that only the
// response's last list finishes, keeps its place if its ID leaves no doubt which it is.
func (d *responseDraft) addBegun(output []gjson.Result) {
	listed, count := map[string]gjson.Result{}, map[string]int{}
	for _, it := range output {
		if id := it.Get("call_id").Str; id != "" && it.Get("type").Str == callItem {
			listed[id] = it
			count[id]++
		}
	}
	for _, b := range d.begun {
		if b.done.Exists() {
			delete(count, b.callID)
		}
	}
	// A call that was finished under an ID which the list lacks may be any that does the same.
	renamed := map[string]bool{}
	for _, call := range d.calls.all {
		if !listed[call.ID].Exists() {
			renamed[action(call)] = true
		}
	}
	for id, it := range listed {
		if len(renamed) > 0 && renamed[action(readCall(it, &endpoint.Tally{}))] {
			delete(count, id)
		}
	}
	for _, b := range d.begun {
		if b.done.Exists() {
			d.addItem(b.done)
		} else if count[b.callID] == 1 && !slices.ContainsFunc(d.calls.all, func(c event.Call) bool { return c.ID == b.callID }) &&
			slices.ContainsFunc(d.begun, func(other begunItem) bool { return other.done.Exists() }) {
			d.addItem(listed[b.callID])
		}
	}
}

func readCall(finished gjson.Result, t *endpoint.Tally) event.Call {
	// String gives an object as its JSON.
	return newCall(t.Keep(finished.Get("call_id").Str), t.Keep(finished.Get("name").Str), []byte(t.Keep(finished.Get("arguments").String())))
}

func textOf(parts gjson.Result, separator string) string {
	var texts []string
	for _, part := range parts.Array() {
		if text := part.Get("text").Str + part.Get("refusal").Str; text != "" {
			texts = append(texts, text)
		}
	}
	return strings.Join(texts, separator)
}
