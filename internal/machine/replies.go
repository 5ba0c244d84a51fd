package machine

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"unicode"

	"github.com/steerway/steerway/event"
)

// Replies keeps track of what the model has said in a turn, and so of the turn's text. A
// reply is a list of the seqs of its pieces: more than one where a broken stream was continued.
type Replies struct {
	// Latest is the last reply that had text.
	Latest []int64 `json:"text,omitempty"`
	// Answers are the whole replies that asked for no call.
	Answers [][]int64 `json:"answers,omitempty"`
	// Broken says that Latest broke off, and that the next reply continues it.
	Broken bool `json:"broken,omitempty"`
	// Output is the seq of the turn's output, if it has one.
	Output int64 `json:"output,omitempty"`
}

// Add takes the reply at seq, and reports whether it completes a part of the turn's text.
func (r *Replies) Add(seq int64, reply event.Reply) (answers bool) {
	if strings.TrimSpace(reply.Text) == "" && !r.Broken {
		return false
	}
	if !r.Broken {
		r.Latest = nil
	}
	if reply.Text != "" {
		r.Latest = append(r.Latest, seq)
	}
	// A reply at the limit on output is as whole as it will ever be.
	if answers = len(reply.Calls) == 0 && (reply.Cut == "" || reply.Cut == event.CutByMaxTokens); answers {
		r.Answers = append(r.Answers, slices.Clone(r.Latest))
	}
	r.Broken = reply.Cut == event.CutByError || reply.Cut == event.CutByUrgent
	return answers
}

// AddOutput takes the output at seq. A string is the answer so far, and any other JSON is the
// turn's text only if the model has given no answer.
func (r *Replies) AddOutput(seq int64, output json.RawMessage) {
	if len(output) == 0 {
		return
	}
	r.Output, r.Latest, r.Broken = seq, []int64{seq}, false
	if bytes.HasPrefix(output, []byte(`"`)) {
		r.Answers = [][]int64{{seq}}
	}
}

// OutputAsReply returns an output as the piece of text that [Replies.Text] asks for at its seq.
func OutputAsReply(b *event.TurnOutput) *event.StepReplied {
	text := string(b.Output)
	_ = json.Unmarshal(b.Output, &text) // it changes nothing unless the output is a string
	return &event.StepReplied{Reply: event.Reply{Text: text}}
}

// Deliver takes a message. The model answers that, and continues no broken reply.
func (r *Replies) Deliver() { r.Broken = false }

// Text returns the turn's answer, and the last reply of it alone.
func (r *Replies) Text(replyAt func(seq int64) *event.StepReplied) (whole, last string) {
	replies := r.Answers
	if len(replies) == 0 {
		replies = [][]int64{r.Latest}
	}
	texts := make([]string, len(replies))
	for i, pieces := range replies {
		texts[i] = joinPieces(pieces, replyAt)
	}
	return strings.Join(texts, "\n\n"), texts[len(texts)-1]
}

func joinPieces(pieces []int64, replyAt func(seq int64) *event.StepReplied) (text string) {
	for _, seq := range pieces {
		piece := replyAt(seq)
		text = text[:max(len(text)-piece.Replaces, 0)] + piece.Text
	}
	return text
}

func (d *decision) replyAt(s *State) func(seq int64) *event.StepReplied {
	return func(seq int64) *event.StepReplied {
		if output, is := d.event(s, seq).(*event.TurnOutput); is {
			return OutputAsReply(output)
		}
		return eventAs[*event.StepReplied](d, s, seq)
	}
}

func (d *decision) text(s *State, r Replies) (whole, last string) { return r.Text(d.replyAt(s)) }

// saidAgain returns how many bytes at the end of a broken text the next piece says again.
// A model that is asked to continue often starts over, or goes back to the start of its
// sentence. A short match may be chance, as when "4" is followed by "42", so it does not count.
func saidAgain(broken, piece string) int {
	const leastWhole, leastPart = 4, 12
	start, next := strings.TrimSpace(broken), strings.TrimLeftFunc(piece, unicode.IsSpace)
	firstWord := strings.ContainsFunc(start, unicode.IsLetter) && strings.HasPrefix(next, start+" ")
	if firstWord || len(start) >= leastWhole && strings.HasPrefix(next, start) {
		return len(broken)
	}
	if len(next) < leastPart {
		return 0
	}
	// In text that repeats itself, such as a table, a true continuation looks the same.
	from := strings.Index(broken, next[:leastPart])
	if from < 0 || from != strings.LastIndex(broken, next[:leastPart]) {
		return 0
	}
	const leastOpening = 2 * leastPart
	sameOpening := min(len(start), len(next)) >= leastOpening && start[:leastOpening] == next[:leastOpening] && !strings.Contains(start, "\n")
	if !sameOpening && !strings.HasPrefix(next, broken[from:]) {
		return 0
	}
	// The piece may say the line's indentation again too.
	indent := piece[:len(piece)-len(next)]
	return len(broken) - len(strings.TrimSuffix(broken[:from], indent[strings.LastIndexByte(indent, '\n')+1:]))
}
