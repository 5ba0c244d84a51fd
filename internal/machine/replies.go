package machine

import (
	"slices"
	"strings"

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
}

// Add takes the reply at seq, and reports whether it completes a part of the turn's text.
func (r *Replies) Add(seq int64, reply event.Reply) (answers bool) {
	if reply.Text == "" && !r.Broken {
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

// Deliver takes a message. The model answers that, and continues no broken reply.
func (r *Replies) Deliver() { r.Broken = false }

// Text returns the turn's answer, and the last reply of it alone.
func (r *Replies) Text(textAt func(seq int64) string) (whole, last string) {
	replies := r.Answers
	if len(replies) == 0 {
		replies = [][]int64{r.Latest}
	}
	texts := make([]string, len(replies))
	for i, pieces := range replies {
		for _, seq := range pieces {
			texts[i] += textAt(seq)
		}
	}
	return strings.Join(texts, "\n\n"), texts[len(texts)-1]
}

func (d *decision) text(s *State, r Replies) (whole, last string) {
	return r.Text(func(seq int64) string { return eventAs[*event.StepReplied](d, s, seq).Text })
}
