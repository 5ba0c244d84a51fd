package machine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/history"
)

const (
	maxBackground = 16 // of one session
	// MaxBackgroundOutput bounds what is kept of background work's output: its end.
	MaxBackgroundOutput = 16 << 10
)

// Background is the work of a call that goes on after the call's result. It belongs
// to a process and to no turn, so it needs no lease.
type Background struct {
	ID, Tool string
	// Reply is the seq of the reply that asked for the call.
	Reply   int64
	Owner   string
	Started time.Time
	// Stopping is when the work was asked to end, and Status and ByModel are as it was asked.
	Stopping time.Time        `json:",omitzero"`
	Status   event.CallStatus `json:",omitempty"`
	ByModel  bool             `json:",omitempty"`
}

func (s *State) background(id string) *Background {
	if i := slices.IndexFunc(s.Background, func(b *Background) bool { return b.ID == id }); i >= 0 {
		return s.Background[i]
	}
	return nil
}

func (s *State) applyBackground(e event.Event) (known bool) {
	switch b := e.Body.(type) {
	case *event.BackgroundStarted:
		s.Background = append(s.Background, &Background{ID: b.Call, Tool: b.Tool, Reply: s.Turn.call(b.Call).Reply, Owner: b.Owner, Started: e.Time})
	case *event.BackgroundStopping:
		work := s.background(b.Call)
		work.Stopping, work.Status, work.ByModel = e.Time, b.Status, b.ByModel
	case *event.BackgroundEnded:
		s.Background = slices.DeleteFunc(s.Background, func(work *Background) bool { return work.ID == b.Call })
	default:
		return false
	}
	return true
}

// StartBackground lets a running call's work go on after its result, in the process
// that has the lease. Repeating it is harmless.
type StartBackground struct {
	Fence
	Call string
}

func (cmd StartBackground) decide(d *decision, s *State) (Position, error) {
	c, err := d.runningCall(s, cmd.Fence, cmd.Call)
	switch {
	case err != nil:
		return Position{}, err
	case s.background(c.ID) != nil:
	case len(s.Background) >= maxBackground:
		return Position{}, event.ErrTooLarge.Errorf("%d calls run in the background, which is the limit; cancel one first:%s", maxBackground, d.listOngoing(s))
	default:
		d.emit(s, &event.BackgroundStarted{Call: c.ID, Tool: c.Tool, Owner: s.Lease.Owner})
	}
	return Position{Log: s.Log, Seq: s.Seq}, nil
}

// BackgroundRef names background work for its owner. Log keeps it from reaching a
// session that was deleted and made again.
type BackgroundRef struct {
	Log  int64
	Call string
}

func (ref BackgroundRef) in(s *State) *Background {
	if s.Log != ref.Log {
		return nil
	}
	return s.background(ref.Call)
}

// AwaitBackgroundStop waits until background work must end: it was asked to, or the
// log has given up on it.
type AwaitBackgroundStop struct{ BackgroundRef }

func (q AwaitBackgroundStop) decide(_ *decision, s *State) (None, error) {
	if work := q.in(s); work != nil && work.Stopping.IsZero() {
		return None{}, ErrNotYet
	}
	return None{}, nil
}

// KeepOutput stores the output so far of background work, without an event, so that
// other nodes can read it and a crash does not lose it.
type KeepOutput struct {
	BackgroundRef
	Output string
}

func (c KeepOutput) decide(d *decision, s *State) (None, error) {
	if c.in(s) != nil && c.Output != "" {
		d.put(s, outputKey(c.Call), []byte(c.Output))
	}
	return None{}, nil
}

// EndBackground gives background work its result, unless it has one. Status is
// completed, failed, interrupted or unknown.
type EndBackground struct {
	BackgroundRef
	Status    event.CallStatus
	Output    string
	Survivors []string
}

func (c EndBackground) decide(d *decision, s *State) (None, error) {
	work := c.in(s)
	if work == nil {
		return None{}, nil
	}
	r := result{status: c.Status, output: c.Output, survivors: cleanSurvivors(c.Survivors)}
	switch {
	case c.Status == event.CallUnknown:
		r.why = whyIgnoredStop
	case c.Status == event.CallInterrupted && work.Status == "":
		r.why = whyShutDown
	case c.Status == event.CallInterrupted:
		r.status = work.Status
	}
	d.endBackground(s, work, r)
	return None{}, nil
}

func (d *decision) endBackground(s *State, work *Background, r result) {
	check := !ranToItsEnd(r.status) || len(r.survivors) > 0
	output := cmp.Or(r.output, string(d.Value(s, outputKey(work.ID))))
	d.emit(s, &event.BackgroundEnded{
		Call: work.ID, Tool: work.Tool, Status: r.status, Check: check, Survivors: r.survivors,
		Note: resultNote(r, check, work.ByModel), Output: history.Clip(output, cmp.Or(d.resultLimit(s, output), MaxOutput)),
	})
}

// stopBackground asks all of a session's background work to end.
func (d *decision) stopBackground(s *State) {
	for _, work := range s.Background {
		if work.Stopping.IsZero() {
			d.emit(s, &event.BackgroundStopping{Call: work.ID, Status: event.CallInterrupted})
		}
	}
}

// cancelBackground asks one call's background work to end, and reports whether it has any.
func (d *decision) cancelBackground(s *State, id string, byModel bool) (found bool) {
	work := s.background(id)
	if work != nil && work.Stopping.IsZero() {
		d.emit(s, &event.BackgroundStopping{Call: id, Status: event.CallCancelled, ByModel: byModel})
	}
	return work != nil
}

// abandonBackground gives up on the work that lost selects.
func (d *decision) abandonBackground(s *State, why string, lost func(*Background) bool) {
	for _, work := range slices.Clone(s.Background) {
		if lost(work) {
			d.endBackground(s, work, result{status: event.CallUnknown, why: why})
		}
	}
}

func (d *decision) ignoresStop(work *Background) bool {
	return !work.Stopping.IsZero() && !d.now.Before(work.Stopping.Add(StopGrace))
}

// BackgroundReport returns the line that a report has for background work.
func BackgroundReport(b *event.BackgroundEnded) event.CallReport {
	return event.CallReport{ID: b.Call, Tool: b.Tool, Status: b.Status, Check: b.Check, Background: true, Survivors: slices.Clone(b.Survivors)}
}

// BackgroundState is how far background work has come.
type BackgroundState struct {
	Log    int64
	Status event.CallStatus
	Output string
}

// GetBackground reads the stored output of a call's background work, running or ended.
type GetBackground struct{ Call string }

func (q GetBackground) decide(d *decision, s *State) (BackgroundState, error) {
	if s.background(q.Call) != nil {
		return BackgroundState{Log: s.Log, Status: event.CallRunning, Output: string(d.Value(s, outputKey(q.Call)))}, nil
	}
	if validID(q.Call) {
		if ended := keptEvent[*event.BackgroundEnded](d, s, backgroundKey(q.Call)); ended != nil {
			return BackgroundState{Log: s.Log, Status: ended.Status, Output: ended.Output}, nil
		}
	}
	return BackgroundState{}, event.ErrNotFound.Errorf("no call %.140q has run in the background; what still goes on:%s", q.Call, d.listOngoing(s))
}

// workStatus returns how a call's background work ended or, if it had none, the call's own status.
func (d *decision) workStatus(s *State, call string, own event.CallStatus) event.CallStatus {
	if ended := keptEvent[*event.BackgroundEnded](d, s, backgroundKey(call)); ended != nil {
		return ended.Status
	}
	return own
}

// cleanSurvivors bounds the names of processes that a call could not end.
func cleanSurvivors(names []string) (cleaned []string) {
	const most, nameBytes = 20, 128
	for _, name := range names[:min(len(names), most)] {
		cleaned = append(cleaned, strings.Join(strings.Fields(prefix(name, nameBytes)), " "))
	}
	if len(names) > most {
		cleaned = append(cleaned, fmt.Sprintf("%d more", len(names)-most))
	}
	return cleaned
}
