package main

// The adapter is this file, which has the loop, with adapter_calls.go,
// adapter_endings.go and adapter_messages.go. Copy the four into your program.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/cloudwego/eino/adk"
	"github.com/cloudwego/eino/components/model"
	"github.com/cloudwego/eino/components/tool"
	"github.com/cloudwego/eino/compose"
	"github.com/cloudwego/eino/schema"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
)

// Options are what Steerway must know, and an Eino agent does not say.
type Options struct {
	// Tools has an entry for every tool, by name, also for those that handlers
	// add. A misspelt name is thus an error, and not a lost approval.
	Tools map[string]Policy
	// ModelError, unless nil, may turn a model's error into a
	// [*steerway.RetryError], [steerway.ErrOverflow] or [steerway.ErrContentRefused].
	// Any other fails the turn, unless it is that of a broken connection.
	ModelError func(error) error
	// ModelName names the model in usage, since Eino's messages do not.
	ModelName string
	// NoFinishReason is for a model whose streams have a ResponseMeta but never a
	// finish reason. Without it, such a stream is taken for a broken one.
	NoFinishReason bool
}

// Policy has the fields of the same names in [steerway.Tool].
type Policy struct {
	Effect       event.Effect
	Approval     func(steerway.Proposal) bool
	OffersAlways bool
	ShowsAnswers bool
	// ApprovalText tells the person who is asked why a call needs approval. It takes
	// the place of Proposal.Explain, which does nothing here.
	ApprovalText string
}

// Adapt makes a Steerway agent whose turns an Eino ChatModelAgent runs. Eino
// keeps its loop, handlers and callbacks; its messages come from Steerway's log
// before every model request, so it needs no checkpoints.
func Adapt(ctx context.Context, config *adk.ChatModelAgentConfig, opts Options) (steerway.Agent, error) {
	if err := checkSupported(config); err != nil {
		return steerway.Agent{}, err
	}
	if err := opts.checkDeclared(ctx, config.ToolsConfig.Tools); err != nil {
		return steerway.Agent{}, err
	}
	if opts.ModelError == nil {
		opts.ModelError = func(err error) error { return err }
	}
	a := &adapter{config: *config, opts: opts}
	return steerway.Agent{Name: config.Name, Loop: a.loop, Model: a}, nil
}

func checkSupported(config *adk.ChatModelAgentConfig) error {
	switch tools := config.ToolsConfig; {
	case config.Model == nil:
		return errors.New("the Eino agent has no Model")
	case config.ModelRetryConfig != nil || config.ModelFailoverConfig != nil:
		return errors.New("retries are left to Steerway: replace ModelRetryConfig and ModelFailoverConfig with Options.ModelError")
	case len(config.Middlewares) > 0: //nolint:staticcheck // read only to refuse it
		return errors.New("the deprecated Middlewares would run outside Steerway's steps: move them to Handlers")
	case len(tools.ToolAliases) > 0 || tools.ToolArgumentsHandler != nil:
		return errors.New("ToolAliases and ToolArgumentsHandler would change a call after its approval: use a handler's AfterModelRewriteState")
	case config.Exit != nil:
		return errors.New("a turn has no Exit: list the tool in ReturnDirectly instead")
	}
	return nil
}

func (o Options) checkDeclared(ctx context.Context, tools []tool.BaseTool) error {
	for _, t := range tools {
		info, err := t.Info(ctx)
		if err != nil {
			return err
		}
		if _, declared := o.Tools[info.Name]; !declared {
			return fmt.Errorf("the tool %q has no effect declared: add it to Options.Tools", info.Name)
		}
	}
	return nil
}

type adapter struct {
	config adk.ChatModelAgentConfig
	opts   Options
}

// loop starts Eino again for as long as the turn has a step. That is how a steer
// is answered that arrives during what Eino takes for the last reply.
func (a *adapter) loop(ctx context.Context, turn *steerway.Turn) error {
	for {
		step, err := turn.Next(ctx)
		if step == nil {
			return err
		}
		r := &einoRun{adapter: a, turn: turn, step: step}
		if err := r.toEnd(ctx); err != nil && !errors.Is(err, errLeave) {
			return err
		}
		if r.step == nil {
			return nil
		}
	}
}

// Generate is the [steerway.Model] that writes the summaries for compaction, and answers side questions.
func (a *adapter) Generate(ctx context.Context, req steerway.Request, emit func(steerway.Chunk)) (event.Reply, error) {
	var preamble []*schema.Message
	var options []model.Option
	if req.Aside {
		var err error
		if preamble, options, err = a.asideSetup(ctx); err != nil {
			return event.Reply{}, err
		}
	}
	message, err := a.config.Model.Generate(ctx, toMessages(preamble, req.Instructions, req.History), options...)
	if err != nil {
		return event.Reply{}, a.classify(err)
	}
	emit(steerway.Chunk{Text: message.Content, Usage: new(a.usageOf(message))})
	if err := checkEnding(finishReason(message)); err != nil {
		return event.Reply{}, err
	}
	return a.toReply(message)
}

// asideSetup returns the instruction and the tools that the agent's own requests begin with, so
// that a host can use what it has cached. The model may call none of the tools.
func (a *adapter) asideSetup(ctx context.Context) (preamble []*schema.Message, options []model.Option, err error) {
	if a.config.GenModelInput != nil {
		if preamble, err = a.config.GenModelInput(ctx, a.config.Instruction, &adk.AgentInput{}); err != nil {
			return nil, nil, err
		}
	} else if a.config.Instruction != "" {
		preamble = []*schema.Message{schema.SystemMessage(a.config.Instruction)}
	}
	infos := make([]*schema.ToolInfo, len(a.config.ToolsConfig.Tools))
	for i, t := range a.config.ToolsConfig.Tools {
		if infos[i], err = t.Info(ctx); err != nil {
			return nil, nil, err
		}
	}
	if len(infos) > 0 {
		options = []model.Option{model.WithTools(infos), model.WithToolChoice(schema.ToolChoiceForbidden)}
	}
	return preamble, options, nil
}

// errLeave ends a run of Eino whose step has failed, or whose turn has ended or
// parked. The log already says which.
var errLeave = errors.New("the run was ended by Steerway")

// einoRun is one run of the Eino agent.
type einoRun struct {
	*adapter
	turn *steerway.Turn
	// step is nil once the turn has ended or parked.
	step *steerway.Step
	// preamble is what Eino puts ahead of the conversation; nil before it has.
	preamble []*schema.Message
	// cut says that a plain steer cut the latest reply.
	cut bool
	// begun names the tools of the calls that this left unfinished.
	begun []string
}

func (r *einoRun) toEnd(ctx context.Context) error {
	config := r.config
	config.Handlers = slices.Concat([]adk.ChatModelAgentMiddleware{&first{einoRun: r}}, config.Handlers, []adk.ChatModelAgentMiddleware{&last{einoRun: r}})
	tools := &config.ToolsConfig
	tools.ToolCallMiddlewares = slices.Concat([]compose.ToolMiddleware{r.gate()}, tools.ToolCallMiddlewares)
	tools.UnknownToolsHandler = r.unknownTool
	tools.ReturnDirectly = nil // see directAnswer
	agent, err := adk.NewChatModelAgent(ctx, &config)
	if err != nil {
		return err
	}
	events := adk.NewRunner(ctx, adk.RunnerConfig{Agent: agent, EnableStreaming: true}).Run(ctx, nil)
	for e, more := events.Next(); more; e, more = events.Next() {
		err = cmp.Or(err, e.Err)
		if e.Output != nil && e.Output.MessageOutput != nil && e.Output.MessageOutput.IsStreaming {
			e.Output.MessageOutput.MessageStream.Close()
		}
	}
	return err
}

// first goes ahead of the user's handlers, so that they see the claimed messages.
type first struct {
	adk.BaseChatModelAgentMiddleware
	*einoRun
}

func (h *first) BeforeModelRewriteState(ctx context.Context, state *adk.ChatModelAgentState, _ *adk.ModelContext) (context.Context, *adk.ChatModelAgentState, error) {
	var err error
	if h.step, err = h.turn.Next(ctx); h.step == nil {
		return ctx, nil, cmp.Or(err, errLeave)
	}
	if h.preamble == nil {
		h.preamble = append([]*schema.Message{}, state.Messages...)
	}
	state.Messages = toMessages(h.preamble, h.step.Instructions(), h.step.History())
	return ctx, state, nil
}

func (h *first) WrapModel(_ context.Context, inner model.BaseChatModel, _ *adk.ModelContext) (model.BaseChatModel, error) {
	return &stepModel{BaseChatModel: inner, run: h.einoRun}, nil
}

// last goes after the user's handlers, so that the log has the reply as they left it.
type last struct {
	adk.BaseChatModelAgentMiddleware
	*einoRun
}

func (h *last) BeforeAgent(ctx context.Context, agent *adk.ChatModelAgentContext) (context.Context, *adk.ChatModelAgentContext, error) {
	return ctx, agent, h.opts.checkDeclared(ctx, agent.Tools)
}

func (h *last) AfterModelRewriteState(ctx context.Context, state *adk.ChatModelAgentState, _ *adk.ModelContext) (context.Context, *adk.ChatModelAgentState, error) {
	end := len(state.Messages) - 1
	message := *state.Messages[end]
	if !h.step.Replied() {
		reply, err := h.toReply(&message)
		if err != nil {
			return ctx, nil, err
		}
		if h.cut {
			reply.Cut, reply.Begun = event.CutBySteer, h.begun
		}
		if err := h.markApprovals(ctx, reply.Calls); err != nil {
			return ctx, nil, err
		}
		if err := h.step.Reply(ctx, reply); err != nil {
			return ctx, nil, err
		}
	}
	// Eino must run the log's calls: their ids may differ, and a cut reply has fewer.
	message.ToolCalls = toToolCalls(h.step.Recorded().Calls)
	state.Messages[end] = &message
	return ctx, state, nil
}

// stepModel shows a reply as it comes, and ends its request when a stop or a
// steer cuts it. Eino uses only Stream, as the runner enables streaming.
type stepModel struct {
	model.BaseChatModel
	run *einoRun
}

func (m *stepModel) Stream(ctx context.Context, input []*schema.Message, opts ...model.Option) (*schema.StreamReader[*schema.Message], error) {
	step := m.run.step
	m.run.cut = false
	if step.Replied() { // after an approval or a crash
		return streamOf(schema.AssistantMessage(step.Recorded().Text, toToolCalls(step.Recorded().Calls))), nil
	}
	if text, direct := m.run.directAnswer(); direct {
		return streamOf(schema.AssistantMessage(text, nil)), nil
	}
	message, err := m.ask(ctx, input, opts)
	if err != nil {
		return nil, cmp.Or(step.Fail(ctx, err), errLeave)
	}
	return streamOf(message), nil
}

func (m *stepModel) ask(ctx context.Context, input []*schema.Message, opts []model.Option) (*schema.Message, error) {
	step := m.run.step
	ctx, release := endingWith(ctx, step.Context())
	defer release()
	stream, err := m.BaseChatModel.Stream(ctx, input, opts...)
	if err != nil {
		return nil, m.run.classify(err)
	}
	chunks := []*schema.Message{{Role: schema.Assistant}}
	calls := callStream{policies: m.run.opts.Tools, emit: step.Emit}
	var end streamEnd
	err = each(stream, func(chunk *schema.Message) {
		chunks = append(chunks, chunk)
		if end.add(chunk); end.usage != nil {
			step.Emit(steerway.Chunk{Usage: new(m.run.usageOf(end.message()))})
		}
		step.Emit(steerway.Chunk{Text: chunk.Content, Reasoning: chunk.ReasoningContent})
		for _, piece := range chunk.ToolCalls {
			calls.add(piece)
		}
	})
	// What a plain steer leaves of a reply passes the handlers like a whole one, since its calls may run.
	if step.Cut() == event.CutBySteer {
		message, err := schema.ConcatMessages(chunks)
		if err == nil {
			m.run.cut, m.run.begun = true, dropUnfinished(message)
		}
		return message, err
	}
	// A stream that was cut may end as if it were whole.
	if err := cmp.Or(err, step.Context().Err()); err != nil {
		return nil, m.run.classify(err)
	}
	if err := end.check(m.run.opts.NoFinishReason); err != nil {
		return nil, err
	}
	// Eino keeps the last reason, which may be a gateway's own "stop".
	return schema.ConcatMessages(append(chunks, end.message()))
}

// approvalReason begins the result of a call whose approval came with a reason.
const approvalReason = "[The person who approved"

// directAnswer is Eino's ReturnDirectly, read from the log so that it survives a
// crash. It gives way to a message that has been claimed since the call, to a call
// that did not complete, and to the reason of an approval: the model must read them.
func (r *einoRun) directAnswer() (text string, direct bool) {
	for _, entry := range slices.Backward(r.step.History()) {
		if entry.Role != event.ToolRole {
			break
		}
		if entry.Status != event.CallCompleted || strings.HasPrefix(entry.Text, approvalReason) {
			return "", false
		}
		if !direct && r.config.ToolsConfig.ReturnDirectly[entry.Tool] {
			text, direct = entry.Text, true
		}
	}
	return text, direct
}

// endingWith keeps the values of Eino's context, and ends with Steerway's too.
func endingWith(eino, steerway context.Context) (ctx context.Context, release func()) {
	ctx, cancel := context.WithCancel(eino)
	unwatch := context.AfterFunc(steerway, cancel)
	return ctx, func() {
		unwatch()
		cancel()
	}
}

func streamOf[T any](item T) *schema.StreamReader[T] { return schema.StreamReaderFromArray([]T{item}) }

func each[T any](stream *schema.StreamReader[T], use func(T)) error {
	defer stream.Close()
	for {
		item, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		use(item)
	}
}
