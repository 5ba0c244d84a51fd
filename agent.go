package steerway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/history"
	"github.com/steerway/steerway/internal/machine"
)

// Agent is how the turns of a session are run. It needs a Model or a Loop, or is
// External.
type Agent struct {
	// Name is "default" if empty. A session keeps its agent by name.
	Name  string
	Model Model
	// ModelName, of at most 256 bytes, is kept with each session that the agent runs,
	// and shown in its [event.Overview].
	ModelName    string
	Instructions string
	// MoreInstructions, unless nil, adds to them for one session. It is called
	// whenever a worker takes up a turn, and an error fails that turn. ctx ends on a
	// stop or a shutdown.
	MoreInstructions func(ctx context.Context, session string, settings event.Settings) (string, error)
	Tools            []Tool
	// MoreTools, unless nil, adds tools that can change, or that only one session has. It is called
	// as MoreInstructions is, and the turn keeps those tools until it ends or is parked.
	MoreTools func(ctx context.Context, session string, settings event.Settings) ([]Tool, error)
	// Hooks judge each batch of messages before it is claimed, in order. A subagent's
	// copy of a steer passes the hooks of the agent that it was sent to, then its own.
	Hooks []Hook
	// Loop replaces the built-in loop; a Model is then only used to compact.
	// It is called whenever a turn needs a worker, and calls [Turn.Next] until
	// that returns nil. Returning earlier, or an error, fails the turn.
	Loop func(ctx context.Context, turn *Turn) error
	// External leaves the turns to workers outside the runtime: see [Runtime.Take].
	// They bring the tools, and a Model is only used to compact. An external agent
	// named "external" always exists.
	External bool

	// ContextWindow is the model's, in tokens. It is 128,000 if zero, and a
	// [WindowReporter] can only lower it. History is compacted when it fills three
	// quarters of the window, or the model says that it overflows. If the window is set or
	// reported, a message that is larger than all of it is refused with event.ErrTooLarge.
	ContextWindow int

	// RetryFor is how long a model's passing errors are retried before the turn fails,
	// however many tries that takes: 10 minutes if zero.
	RetryFor time.Duration

	// QuestionTimeout, unless zero, is how long an approval or a question stays open. Then
	// its call expires, and the model is told that nobody answered. It is at most a year.
	QuestionTimeout time.Duration

	// Gate is which calls may not start while a steer is unread.
	Gate Gate
	// CutOnSteer, unless it points to false, ends a reply half a second after a steer
	// if the model has begun a call that the gate will skip.
	CutOnSteer *bool
	// AutoApprove runs calls without the approval that their tools ask for.
	AutoApprove bool
	// ContinueOnFailure lets pending messages run after a turn that failed, was
	// blocked or reached a limit. Otherwise they are held until Resume.
	ContinueOnFailure bool
	// SteerAdvisory and InjectAdvisory, unless nil, replace the notice that goes
	// ahead of a mid-turn steer or an inject. An empty one turns it off.
	SteerAdvisory  *string
	InjectAdvisory *string
}

// Gate is which calls an unread steer keeps from starting.
type Gate string

// The settings of the gate. An empty one means GateWrite.
const (
	GateWrite        Gate = "write"        // every call but a read
	GateIrreversible Gate = "irreversible" // irreversible and idempotent calls
	GateOff          Gate = "off"
)

var gatedEffects = map[Gate][]event.Effect{
	GateIrreversible: {event.Irreversible, event.Idempotent},
	GateWrite:        {event.Irreversible, event.Idempotent, event.Write},
	GateOff:          nil,
}

// agent is an Agent that has been checked.
type agent struct {
	Agent
	policy machine.Policy
	tools  *toolset
	// moreToolTokens has the size of what MoreTools last gave each session.
	moreToolTokens sessionTokens
}

var namePattern = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// externalAgent is the name of the one that always exists.
const externalAgent = "external"

// addAgents returns the names of the agents that run here, and of the others.
func (rt *Runtime) addAgents(agents []Agent, keepsTimers bool) (own, external []string, err error) {
	if !slices.ContainsFunc(agents, func(a Agent) bool { return a.Name == externalAgent }) {
		agents = append(slices.Clip(agents), Agent{Name: externalAgent, External: true})
	}
	for _, given := range agents {
		given.Name = cmp.Or(given.Name, "default")
		a, err := newAgent(given, rt.limits)
		switch {
		case err != nil:
			return nil, nil, fmt.Errorf("agent %q: %w", given.Name, err)
		case rt.agents[a.Name] != nil:
			return nil, nil, fmt.Errorf("two agents are named %q", a.Name)
		case !keepsTimers && (a.QuestionTimeout > 0 || slices.ContainsFunc(a.Tools, func(tool Tool) bool { return tool.QuestionTimeout > 0 })):
			return nil, nil, fmt.Errorf("agent %q: a QuestionTimeout needs a store that is a store.Timers", a.Name)
		case a.External:
			external = append(external, a.Name)
		default:
			own = append(own, a.Name)
		}
		a.policy.NoTimers = !keepsTimers
		rt.agentList = append(rt.agentList, event.AgentInfo{Name: a.Name, Model: a.ModelName, External: a.External})
		rt.agents[a.Name], rt.agents[""] = a, cmp.Or(rt.agents[""], a)
	}
	return own, external, nil
}

// Agents lists the runtime's agents, the default first.
func (rt *Runtime) Agents() event.Agents { return event.Agents{Agents: slices.Clone(rt.agentList)} }

func newAgent(given Agent, limits Limits) (*agent, error) {
	gated, validGate := gatedEffects[cmp.Or(given.Gate, GateWrite)]
	switch {
	case !namePattern.MatchString(given.Name):
		return nil, errors.New(`a name has 1 to 64 letters, digits, "_" and "-"`)
	case given.Name == externalAgent && !given.External:
		return nil, errors.New("that name is kept for an external agent; choose another")
	case given.External && (given.Loop != nil || given.Tools != nil || given.MoreTools != nil || given.MoreInstructions != nil):
		return nil, errors.New("an external agent has no Loop, Tools, MoreTools or MoreInstructions: its workers bring those")
	case given.Model == nil && given.Loop == nil && !given.External:
		return nil, errors.New("it needs a Model or a Loop")
	case given.ContextWindow != 0 && given.ContextWindow < 1000:
		return nil, fmt.Errorf("a context window of %d tokens is too small; give at least 1000", given.ContextWindow)
	case len(given.ModelName) > 256 || !utf8.ValidString(given.ModelName):
		return nil, errors.New("its ModelName must be UTF-8 text of at most 256 bytes")
	case slices.ContainsFunc(given.Hooks, func(hook Hook) bool { return hook == nil }):
		return nil, errors.New("one of its Hooks is nil")
	case given.RetryFor < 0:
		return nil, errors.New("its RetryFor is negative")
	case given.QuestionTimeout < 0 || given.QuestionTimeout > machine.MaxWait:
		return nil, errors.New("its QuestionTimeout is negative, or more than a year")
	case !validGate:
		return nil, fmt.Errorf("%q is not a gate: use write, irreversible or off", given.Gate)
	}
	tools, err := newToolset(given.Tools)
	if err != nil {
		return nil, err
	}
	a := &agent{Agent: given, tools: tools, policy: machine.Policy{
		Agent: given.Name, Model: given.ModelName, Gated: gated, AutoApprove: given.AutoApprove, ContinueOnFailure: given.ContinueOnFailure,
		CutOnSteer: *cmp.Or(given.CutOnSteer, new(true)), HasHooks: len(given.Hooks) > 0, BuiltInLoop: given.Loop == nil && !given.External,
		SteerAdvisory:  *cmp.Or(given.SteerAdvisory, new(machine.SteerAdvisory)),
		InjectAdvisory: *cmp.Or(given.InjectAdvisory, new(machine.InjectAdvisory)),
		MaxPending:     limits.Pending, MaxSteps: limits.Steps, MaxDepth: limits.Depth,
		MaxPendingBytes: limits.PendingBytes, MaxParallel: limits.ParallelCalls, RetryFor: cmp.Or(given.RetryFor, 10*time.Minute),
		QuestionTimeout: given.QuestionTimeout,
	}}
	if a.Model != nil {
		a.policy.Window, a.policy.Prompt = cmp.Or(a.ContextWindow, 128_000), history.Tokens(a.Instructions)
		a.policy.KnownWindow = a.ContextWindow
	}
	if a.policy.Prompt += tools.tokens; a.MoreTools != nil {
		a.policy.MorePrompt = a.moreToolTokens.get
	}
	if a.Loop == nil {
		a.Loop = a.loop
	}
	return a, nil
}

// policy serves a session whose agent is not configured here too: it takes
// messages, and waits for a process that has the agent.
func (rt *Runtime) policy(name string) (machine.Policy, bool) {
	a, known := rt.agents[name]
	if !known {
		a = rt.agents[""]
	}
	policy := a.policy
	policy.Unserved = !known && rt.scheduler.Unserved(name)
	if model, reports := a.Model.(WindowReporter); reports {
		// A host's window never raises Window, since longer requests cost more.
		if window := model.ContextWindow(); window > 0 {
			policy.Window, policy.KnownWindow = min(policy.Window, window), min(cmp.Or(policy.KnownWindow, window), window)
		}
	}
	return policy, known
}
