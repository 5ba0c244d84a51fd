package measure

import (
	"context"
	"sync"
)

// Agent is the model and the tool of every session, which measures script.
type Agent struct{ scripts sync.Map }

type script struct {
	model func() (call bool)
	tool  func(context.Context) error
}

// Model takes no time, and says whether it asks for a call of the tool.
func (a *Agent) Model(session string) (call bool) { return a.script(session).model() }

// Tool is an empty irreversible call.
func (a *Agent) Tool(ctx context.Context, session string) error { return a.script(session).tool(ctx) }

func (a *Agent) script(session string) script {
	s, _ := a.scripts.Load(session)
	return s.(script)
}
