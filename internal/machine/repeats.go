package machine

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"

	"github.com/steerway/steerway/event"
)

// A model that repeats a failing call is told so, and if it goes on, its turn fails. A
// failure counts once in a step, and only while nothing has happened that could change it.
const (
	repeatsBeforeNotice  = 3
	repeatsBeforeFailure = 6
	maxTrackedFailures   = 32
)

// failure counts the steps in which a call has failed in one way.
type failure struct {
	Digest, Tool string
	Count, Step  int
}

// failureDigest stands for a failed call's tool, input and output. The order of the input's
// fields does not matter.
func (d *decision) failureDigest(s *State, c *Call, output string) string {
	var value any
	stored := json.NewDecoder(bytes.NewReader(d.storedCall(s, c).Input))
	stored.UseNumber()        // as floats, two long ids could be the same
	_ = stored.Decode(&value) // a stored input is always JSON
	input, _ := json.Marshal(value)
	return digestOf([]byte(c.Tool + "\n" + string(input) + "\n" + output))[:16]
}

// timesFailed counts the steps in which a call has failed like this one, its own included.
func (t *Turn) timesFailed(digest string, step int) int {
	i := slices.IndexFunc(t.Failures, func(f failure) bool { return f.Digest == digest })
	switch {
	case i < 0:
		return 1
	case t.Failures[i].Step == step:
		return t.Failures[i].Count
	}
	return t.Failures[i].Count + 1
}

func (t *Turn) applyFailure(c *Call, b *event.CallFinished) {
	switch {
	case b.Failure != "":
		counted := failure{Digest: b.Failure, Tool: c.Tool, Count: t.timesFailed(b.Failure, b.Step), Step: b.Step}
		t.Failures = append(slices.DeleteFunc(t.Failures, func(f failure) bool { return f.Digest == b.Failure }), counted)
		t.Failures = t.Failures[max(len(t.Failures)-maxTrackedFailures, 0):]
	case b.Status == event.CallCompleted && (c.Effect != event.Read || len(c.Answers) > 0 || c.Child != ""):
		t.Failures = nil
	}
}

// worstFailure returns the failure that the model has repeated most.
func (t *Turn) worstFailure() failure {
	if len(t.Failures) == 0 {
		return failure{}
	}
	return slices.MaxFunc(t.Failures, func(a, b failure) int { return cmp.Compare(a.Count, b.Count) })
}
