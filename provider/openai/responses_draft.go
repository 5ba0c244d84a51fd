package openai

import (
	"encoding/json"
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
	summaryIndex    int64
	items           []item
	calls           callList
	cut             bool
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

func (d *responseDraft) add(kind string, frame gjson.Result) {
	switch kind {
	case "response.output_text.delta", "response.refusal.delta":
		d.say(frame.Get("delta").Str)
	case "response.reasoning_summary_text.delta", "response.reasoning_text.delta":
		if index := frame.Get("summary_index").Int(); index != d.summaryIndex {
			d.summaryIndex, d.reasoning.open = index, false
		}
		d.think(frame.Get("delta").Str)
	case "response.output_item.done":
		d.addItem(frame.Get("item"))
	}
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
	case callItem:
		d.cut = d.cut || finished.Get("status").Str == "incomplete"
		if before := len(d.calls.all); d.calls.add(readCall(finished, &d.Tally)) < before {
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
