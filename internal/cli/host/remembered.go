package host

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/cli/config"
	"github.com/steerway/steerway/internal/runtime/engine"
	"github.com/steerway/steerway/store"
)

// ownURLMark ends the stored name of a vendor's model that was reached at another
// address. Without it, reopening the session would send it to the vendor. The
// address itself is not stored: it may hold a password, and `read` tokens see the name.
const ownURLMark = " (own base URL)"

// lookupTimeout bounds the reading of a subagent's parent.
const lookupTimeout = 2 * time.Second

// scanEvents and scanBytes bound one read of a log that is searched from its end.
const scanEvents, scanBytes = 64, 4 << 20

// ErrOtherModel says that a session remembers a model that this server does not have.
var ErrOtherModel = errors.New("the session has another model")

// storedName is what a session remembers of an agent's model.
func storedName(agent config.Agent) string {
	if kind, _ := splitModel(agent.Model.Text); baseURLOrigin(agent) != "" && kind != compatible && kind != DemoModel {
		return modelLabel(agent.Model.Text) + ownURLMark
	}
	return modelLabel(agent.Model.Text)
}

// storedSession is a root session that is being opened. It is zero for a new one.
type storedSession struct {
	event.Overview
	// ranBy is the agent that had the remembered model. The session may have been given another since.
	ranBy string
}

func (s storedSession) remembersModel() bool {
	return !slices.Contains([]string{"", DemoModel, event.UnnamedModel}, s.Model)
}

// reopen looks up the root of a session.
func (h *Host) reopen(ctx context.Context, session string) (s storedSession, _ error) {
	heads, err := h.db.Heads(ctx, store.Query{IDs: []string{rootOf(session)}})
	if err != nil || len(heads) == 0 {
		return s, err
	}
	if s.Overview, err = engine.OverviewOf(heads[0]); err != nil {
		return s, err
	}
	if err := h.checkPlace(ctx, heads[0], s.Model); err != nil || !s.remembersModel() {
		return s, err
	}
	s.ranBy, err = agentThatRan(ctx, h.db, heads[0], s.Model)
	return s, err
}

// agentThatRan returns the agent that a session had when model last took it.
func agentThatRan(ctx context.Context, db store.Store, head store.Head, model string) (string, error) {
	var isUpdated, isBeforeLease bool
	for end := head.Seq; end > 0; end -= scanEvents {
		events, err := readEvents(ctx, db, head, max(end-scanEvents, 0), end)
		if err != nil {
			return "", err
		}
		for _, e := range slices.Backward(events) {
			switch b := e.Body.(type) {
			case *event.LeaseTaken:
				if isBeforeLease = isBeforeLease || b.Model == model; isBeforeLease && !isUpdated {
					return head.Agent, nil
				}
			case *event.SessionUpdated:
				if isUpdated = true; isBeforeLease {
					return b.Agent, nil
				}
			case *event.SessionCreated:
				return b.Agent, nil
			}
		}
	}
	return head.Agent, nil
}

// readEvents returns the events above the seq after, up to end.
func readEvents(ctx context.Context, db store.Store, head store.Head, after, end int64) (events []event.Event, _ error) {
	for after < end {
		raw, err := db.Read(ctx, head.Log, after, int(end-after), scanBytes)
		if err != nil || len(raw) == 0 {
			return events, err
		}
		for _, data := range raw {
			var e event.Event
			if after++; e.UnmarshalJSON(data) != nil {
				return nil, fmt.Errorf("event %d of session %s is damaged", after, head.ID)
			}
			events = append(events, e)
		}
	}
	return events, nil
}

// modelSource returns the agent whose keys name the model of session, or nil if its remembered
// model does not count: it has none, it was another agent's, or this command line names one.
func modelSource(file config.File, opts Options, session storedSession) *config.Agent {
	source := namerOfModel(file, session.Agent)
	if source == nil || !session.remembersModel() || source != namerOfModel(file, session.ranBy) {
		return nil
	}
	// The flag sets only the first agent's model, but it can confirm the one that the file gives another.
	isFlagged := strings.TrimSpace(opts.Model) != "" && modelLabel(opts.Model) == modelLabel(source.Model.Text)
	if !isFlagged && (opts.Config == "" || source.Model.Text == "") {
		return source
	}
	return nil
}

// namerOfModel returns an agent or, if that inherits its model, the first. It returns nil for an
// unknown or external one.
func namerOfModel(file config.File, agent string) *config.Agent {
	i := slices.IndexFunc(file.Agents, func(a config.Agent) bool { return a.Name == agent && !a.External })
	if i < 0 {
		return nil
	} else if file.Agents[i].Model.Text == "" {
		i = 0
	}
	return &file.Agents[i]
}

// recall gives an agent the model that a session remembers. A host, a key and headers that
// were named for another model are never used with it.
func recall(agent *config.Agent, session event.Overview) error {
	label, hadOwnURL := strings.CutSuffix(session.Model, ownURLMark)
	remembered := config.Value{Text: label, Origin: fmt.Sprintf("session %s, which remembers %s (--model names another)", session.ID, label)}
	// The session needs no address, so the flag may well be meant for the file's model.
	inFile, _ := splitModel(agent.Model.Text)
	if kind, _ := splitModel(label); agent.BaseURL.Origin == baseURLFlag && !hadOwnURL && kind != compatible && inFile != kind && inFile != DemoModel {
		return remembered.Errorf("the config file names another provider, so say which one --base-url is for: add --model %s or --model %s", agent.Model.Text, label)
	}
	if modelLabel(agent.Model.Text) != label {
		agent.Model, agent.APIKeyEnv, agent.Headers = remembered, config.Value{}, nil
		if agent.BaseURL.Origin != baseURLFlag {
			agent.BaseURL = config.Value{}
		}
	}
	if hadOwnURL && baseURLOrigin(*agent) == "" {
		return remembered.Errorf("that model was reached at an address of your own, which is not stored; give --base-url again, or set the variable that named it")
	}
	return nil
}

// recallBeyondFlags is recall for an agent other than the first. No flag gives that one a model
// or an address, so its errors name the way that does: the config file at path.
func recallBeyondFlags(agent *config.Agent, session event.Overview, path string) error {
	label, _ := strings.CutSuffix(session.Model, ownURLMark)
	remembered := config.Value{Text: label, Origin: fmt.Sprintf("session %s, which remembers %s (add --config %s to use that file's model)", session.ID, label, path)}
	isChanged := modelLabel(agent.Model.Text) != label
	err := recall(agent, session)
	if kind, _ := splitModel(label); err != nil || isChanged && kind == compatible {
		return remembered.Errorf("that model's address is not stored, and the file no longer gives it to the agent %q", agent.Name)
	}
	if isChanged {
		agent.Model = remembered
	}
	return nil
}

// CheckDemo refuses a session that the server would leave waiting, because a real
// model began it and the server has only the demo for its agent. A session that does
// not say which model began it runs on a demo that was asked for by name.
func (o Owner) CheckDemo(session event.Overview) error {
	named, isDemo := o.Demos[session.Agent]
	switch {
	case !isDemo || session.Model == "" || session.Model == DemoModel || session.Model == event.UnnamedModel && named:
		return nil
	case session.Model == event.UnnamedModel:
		return fmt.Errorf("session %s does not say which model began it, so the demo leaves it alone; start %s with --model (--model demo, if it was the demo)", session.ID, o.startedBy())
	}
	return fmt.Errorf("session %s was begun by %s, and the demo never continues a real model's work; start %s with that model, or use a new session", session.ID, session.Model, o.startedBy())
}

// firstOverview returns the first session that q selects, or the zero value.
func firstOverview(ctx context.Context, db store.Store, q store.Query) (event.Overview, error) {
	heads, err := db.Heads(ctx, q)
	if err != nil || len(heads) == 0 {
		return event.Overview{}, err
	}
	return engine.OverviewOf(heads[0])
}

// runs returns the runtime's Config.Runs, which is nil if it may run every session.
func (h *Host) runs(logger *slog.Logger) func(event.Overview) bool {
	if h.registration == nil && len(h.Owner.Demos) == 0 {
		return nil
	}
	var warned sync.Map
	return func(session event.Overview) bool {
		if h.registration != nil && !h.registration.has(session.ID) {
			return false
		}
		err := h.Owner.CheckDemo(session)
		if err == nil {
			err = h.checkDemoParent(session)
		}
		if err != nil {
			if _, before := warned.LoadOrStore(session.ID, true); !before {
				go logger.Warn("a session waits", "session", session.ID, "reason", err) // the chat's log can block
			}
		}
		return err == nil
	}
}

// checkDemoParent keeps the demo from beginning a subagent whose parent has a model
// that this server lacks. Such a subagent has never run, so it remembers none itself.
func (h *Host) checkDemoParent(session event.Overview) error {
	end := strings.LastIndex(session.ID, "~")
	if _, isDemo := h.Owner.Demos[session.Agent]; !isDemo || session.Model != "" || end < 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), lookupTimeout)
	defer cancel()
	parent, err := firstOverview(ctx, h.db, store.Query{IDs: []string{session.ID[:end]}})
	if err != nil || parent.Model == "" || parent.Model == h.plan.modelOf(parent.Agent) {
		return err
	}
	parent.Agent = session.Agent
	return h.Owner.CheckDemo(parent)
}

// checkRuns refuses a session that this server would not run, or would run with
// another model than the one that it remembers.
func (h *Host) checkRuns(session storedSession) error {
	if session.ID == "" {
		return nil
	}
	if !slices.ContainsFunc(h.plan.file.Agents, func(a config.Agent) bool { return a.Name == session.Agent }) {
		return fmt.Errorf("session %s has the agent %q, and nothing here would run it; give the --config that defines it", session.ID, session.Agent)
	}
	opts := h.opts
	if flags, isChosen := h.chosenFor(session); isChosen && flags != opts.modelFlags() {
		return fmt.Errorf("%w: %s was given %s", ErrOtherModel, session.ID, flags.model)
	} else if !isChosen && opts.modelFor != "" && opts.modelFor != session.ID {
		opts.Model, opts.Config = "", "" // this server's model was named by neither
	}
	source := modelSource(h.plan.file, opts, session)
	if source != nil && storedName(*source) != session.Model && storedName(*source) != session.Model+ownURLMark {
		return fmt.Errorf("%w: %s remembers %s; open it again without --model, or name a model", ErrOtherModel, session.ID, session.Model)
	}
	return h.Owner.CheckDemo(session.Overview)
}
