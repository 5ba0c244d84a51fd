package machine_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/compaction"
	"github.com/steerway/steerway/internal/history"
	"github.com/steerway/steerway/internal/machine"
)

const root = "s"

var limits = machine.Limits{TextBytes: 1 << 10, ImageBytes: 1 << 10}

// world keeps a tree in memory, with every event passed through its stored form.
type world struct {
	now      time.Time
	policy   machine.Policy
	sessions map[string]*session
	// order has the events of all sessions, as they were committed.
	order  []logged
	leases int
	// causedIn has, for each event of order, the session whose command caused it.
	causedIn []string
}

type session struct {
	state  *machine.State
	log    []event.Event
	values map[string][]byte
	// fence is that of the latest worker, and step the one that it was given.
	fence     machine.Fence
	step      int
	job       *machine.CompactionJob
	compacted bool
	// rewindJob is the latest that a worker was given, and rewindFence that worker's.
	rewindJob   *machine.RewindJob
	rewindFence machine.Fence
	// forkedBefore is the message at which a fork was asked to leave its origin.
	forkedBefore string
}

type logged struct {
	session string
	event.Event
}

func newWorld() *world {
	return &world{
		now:      time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC),
		sessions: map[string]*session{},
		policy: machine.Policy{
			Agent: "default", Gated: []event.Effect{event.Irreversible, event.Idempotent, event.Write}, CutOnSteer: true,
			SteerAdvisory: "[steer]", InjectAdvisory: "[context]", MaxPending: 100, MaxSteps: 100, MaxDepth: 2, Window: 100_000,
			MaxPendingBytes: 1 << 20, MaxParallel: 16, RetryFor: 10 * time.Minute,
		},
	}
}

func (w *world) session(id string) *session {
	if w.sessions[id] == nil {
		w.sessions[id] = &session{state: &machine.State{ID: id, Log: int64(len(w.sessions) + 1)}, values: map[string][]byte{}}
	}
	return w.sessions[id]
}

func (w *world) ids() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(w.sessions)), func(id string) bool { return len(w.sessions[id].log) == 0 })
}

func (w *world) Session(id string) *machine.State           { return w.session(id).state }
func (w *world) Peek(id string) *machine.State              { return w.Session(id) }
func (w *world) Value(s *machine.State, key string) []byte  { return w.session(s.ID).values[key] }
func (w *world) Record(s *machine.State, key string) []byte { return w.Value(s, key) }
func (w *world) Event(s *machine.State, seq int64) event.Body {
	return w.session(s.ID).log[seq-1].Body
}

func (w *world) Policy(agent string) (machine.Policy, bool) {
	return w.policy, agent == "" || agent == w.policy.Agent
}

func decide[R any](w *world, id string, cmd machine.Command[R]) (R, error) {
	result, changes, err := machine.Decide(w, w.now, id, cmd)
	for _, c := range changes {
		s := w.session(c.State.ID)
		maps.Copy(s.values, c.Put)
		for _, r := range c.Records {
			s.values[r.Key] = r.Value
		}
		for _, e := range c.Events {
			stored := roundTrip(e)
			s.log, w.order = append(s.log, stored), append(w.order, logged{c.State.ID, stored})
			w.causedIn = append(w.causedIn, id)
		}
	}
	return result, err
}

func roundTrip[T any](value T) (back T) {
	if err := json.Unmarshal([]byte(asJSON(value)), &back); err != nil {
		panic(err)
	}
	return back
}

func asJSON(value any) string {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(data)
}

func (w *world) send(id string, m event.Message) (event.Receipt, error) {
	draft, err := machine.NewDraft(m, "spare", limits)
	if err != nil {
		return event.Receipt{}, err
	}
	return decide(w, id, machine.Send{Draft: draft})
}

func (w *world) stop(id string, stop event.Stop) (machine.Stopped, error) {
	cmd, err := machine.NewInterrupt(stop, fmt.Sprint("stop", len(w.order)), "spare", limits)
	if err != nil {
		return machine.Stopped{}, err
	}
	return decide(w, id, cmd)
}

func (w *world) take(id string) bool {
	w.leases++
	s := w.session(id)
	fence := machine.Fence{Lease: fmt.Sprint("L", w.leases), Turn: s.state.OpenTurn()}
	taken, _ := decide(w, id, machine.Take{Fence: fence, Log: s.state.Log, Owner: "node", Agent: w.policy.Agent})
	if taken {
		s.fence = fence
	}
	return taken
}

func (w *world) next(id string, verdicts map[string]machine.Verdict) (machine.Boundary, error) {
	s := w.session(id)
	boundary, err := decide(w, id, machine.Next{Fence: s.fence, Verdicts: verdicts, Compacted: s.compacted})
	s.job, s.compacted = boundary.Compact, s.compacted && boundary.Judge != nil
	if boundary.Rewind != nil {
		s.rewindJob, s.rewindFence = boundary.Rewind, s.fence
	}
	if boundary.Step != 0 {
		s.step = boundary.Step
	}
	return boundary, err
}

// endCompaction plays a worker whose model gives this summary, or fails if it is
// empty.
func (w *world) endCompaction(id, summary string, retry bool) (again bool, err error) {
	s := w.session(id)
	finish := machine.FinishCompaction{Fence: s.fence, Seq: s.job.Seq, Reason: "no summary", Retry: retry}
	h := fold(s.log[:s.job.Seq], s.job.Base)
	if plan := compaction.NewPlan(*s.job, h.Entries, h.Late()); plan != nil {
		finish.Result, _ = plan.Summarise(func(string) (string, bool, error) { return summary, false, nil })
	}
	again, err = decide(w, id, finish)
	s.job, s.compacted = nil, !again && s.fence.Turn != 0
	return again, err
}

func (s *session) history() []event.Entry { return fold(s.log, s.state.Base()).Entries }

func fold(log []event.Event, base history.Base) *history.History {
	h := history.From(base)
	for _, e := range log[base.Through:] {
		h.Add(e)
	}
	return &h
}

// stepOf returns the step of a call that is detached, and otherwise the latest.
func (w *world) stepOf(id, call string) int {
	t := w.Session(id).Turn
	if t == nil {
		return 0
	}
	for _, c := range t.Detached {
		if c.ID == call {
			return c.Step
		}
	}
	return t.Steps
}
