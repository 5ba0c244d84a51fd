package machine

import (
	"slices"
	"strings"

	"github.com/steerway/steerway/event"
)

// words keeps track of what the model has said in a turn. A reply is a list of
// the seqs of its pieces: more than one where a broken stream was continued.
type words struct {
	// Latest is the last reply that had text.
	Latest []int64 `json:"text,omitempty"`
	// Answers are the whole replies that asked for no call.
	Answers [][]int64 `json:"answers,omitempty"`
	// Broken says that Latest broke off, and that the next reply continues it.
	Broken bool `json:"broken,omitempty"`
}

func (w *words) add(seq int64, reply event.Reply) {
	if reply.Text == "" && !w.Broken {
		return
	}
	if !w.Broken {
		w.Latest = nil
	}
	if reply.Text != "" {
		w.Latest = append(w.Latest, seq)
	}
	// A reply at the limit on output is as whole as it will ever be.
	if len(reply.Calls) == 0 && (reply.Cut == "" || reply.Cut == event.CutByMaxTokens) {
		w.Answers = append(w.Answers, slices.Clone(w.Latest))
	}
	w.Broken = reply.Cut == event.CutByError || reply.Cut == event.CutByUrgent
}

// text returns a turn's answer, and the last reply of it alone.
func (d *decision) text(s *State, w words) (whole, last string) {
	replies := w.Answers
	if len(replies) == 0 {
		replies = [][]int64{w.Latest}
	}
	texts := make([]string, len(replies))
	for i, pieces := range replies {
		for _, seq := range pieces {
			texts[i] += eventAs[*event.StepReplied](d, s, seq).Text
		}
	}
	return strings.Join(texts, "\n\n"), texts[len(texts)-1]
}
