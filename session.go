package steerway

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"math"
	"slices"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/machine"
	"github.com/steerway/steerway/internal/runtime/engine"
	"github.com/steerway/steerway/internal/runtime/feed"
	"github.com/steerway/steerway/internal/runtime/memory"
	"github.com/steerway/steerway/internal/view"
)

// Session is a handle on one conversation. It holds nothing, and is safe for
// concurrent use.
//
// A method that changes the session returns once the change is on disk. If its
// ctx ends first, or it returns event.ErrUnavailable, the change may or may not
// be stored. After any other error it is not.
type Session struct {
	rt *Runtime
	id string
}

// ID returns the session's id.
func (s *Session) ID() string { return s.id }

func do[R any](ctx context.Context, s *Session, cmd machine.Command[R]) (R, error) {
	if ctx.Done() == nil {
		return engine.DoInline(ctx, s.rt.engine, s.id, cmd, engine.Stored)
	}
	return engine.Do(ctx, s.rt.engine, s.id, cmd, engine.Stored)
}

func (s *Session) limits() machine.Limits {
	return machine.Limits{TextBytes: s.rt.limits.TextBytes, ImageBytes: s.rt.limits.ImageBytes}
}

// Send puts a message in the inbox, and creates the session if need be. Give the
// message an ID to make retries safe: sent again under it, for the life of the
// session, the same message only gets its present receipt.
func (s *Session) Send(ctx context.Context, m event.Message) (event.Receipt, error) {
	if mode, _ := machine.ParseMode(m.Mode); mode == event.Interrupt {
		report, err := s.Interrupt(ctx, event.Stop{Message: &m})
		if err != nil {
			return event.Receipt{}, err
		}
		return *report.Message, nil
	}
	if feed.ContentSize(m.Text, m.Parts) > memory.Small {
		done, _ := s.rt.engine.BeginLoad(ctx, m.Creator)
		defer done()
	}
	m, err := s.screenMessage(ctx, m)
	if err != nil {
		return event.Receipt{}, err
	}
	draft, err := machine.NewDraft(m, engine.NewID("m-"), s.limits())
	if err == nil {
		err = s.stage(ctx, draft)
	}
	if err != nil {
		return event.Receipt{}, err
	}
	if draft.Mode == event.Aside {
		return s.askAside(ctx, draft)
	}
	return do(ctx, s, machine.Send{Draft: draft})
}

// stage stores large images a piece at a time, so that no other session waits for
// the whole of them.
func (s *Session) stage(ctx context.Context, draft *machine.Draft) error {
	var first int64
	for _, stage := range draft.Stages() {
		log, err := do(ctx, s, stage)
		if first = cmp.Or(first, log); err != nil || log == 0 || log != first {
			return err
		}
	}
	draft.StagedIn = first
	return nil
}

// Steer sends text that the model sees at its next request, as do its subagents.
// None of them starts to change anything until it has read the steer. It starts a
// turn if none is open.
func (s *Session) Steer(ctx context.Context, text string) (event.Receipt, error) {
	return s.Send(ctx, event.Message{Text: text, Mode: event.Steer})
}

// Followup sends text that gets a turn of its own, after the present one.
func (s *Session) Followup(ctx context.Context, text string) (event.Receipt, error) {
	return s.Send(ctx, event.Message{Text: text, Mode: event.Followup})
}

// Inject sends text that the model sees at its next request, as context. It
// starts no turn.
func (s *Session) Inject(ctx context.Context, text string) (event.Receipt, error) {
	return s.Send(ctx, event.Message{Text: text, Mode: event.Inject})
}

// Complete gives a deferred call its result, which the model gets once, as a notify. The
// call may be a subagent's, and need only have started. Giving the same result again is
// harmless, and another is an event.ErrAlreadyAnswered.
func (s *Session) Complete(ctx context.Context, result event.Result) (event.Receipt, error) {
	if err := s.screen(ctx, result.Sender, &result.Output); err != nil {
		return event.Receipt{}, err
	}
	return do(ctx, s, machine.Complete{Result: result})
}

// Retry opens a turn on history as it stands, after one that failed or reached a limit, and
// releases the messages which that turn held. Otherwise it returns event.ErrNothingToRetry.
// An id makes it safe to repeat; one is made up if it is empty.
func (s *Session) Retry(ctx context.Context, id string) (event.Session, error) {
	return do(ctx, s, machine.Retry{ID: cmp.Or(id, engine.NewID("r-"))})
}

// Receipt says where a message is now.
func (s *Session) Receipt(ctx context.Context, id string) (event.Receipt, error) {
	return do(ctx, s, machine.GetReceipt{ID: id})
}

// Wait returns a message's receipt once it has come as far as until, or once it
// cannot get further without a person.
func (s *Session) Wait(ctx context.Context, id string, until event.Until) (event.Receipt, error) {
	return do(ctx, s, machine.GetReceipt{ID: id, Until: until})
}

// Edit changes a pending message. If the model got it first, the error is an
// [*event.Error] with event.ErrNotPending and the receipt.
func (s *Session) Edit(ctx context.Context, id string, edit event.Edit) (event.Receipt, error) {
	if edit.Text != nil {
		edit.Text = new(*edit.Text) // the caller keeps its own
		if err := s.screen(ctx, edit.Sender, edit.Text); err != nil {
			return event.Receipt{}, err
		}
	}
	return do(ctx, s, machine.Edit{ID: id, Edit: edit, MaxText: s.rt.limits.TextBytes})
}

// Cancel withdraws a pending message, which the model then never sees. It loses
// a race with the model as Edit does.
func (s *Session) Cancel(ctx context.Context, id string) (event.Receipt, error) {
	return do(ctx, s, machine.Cancel{ID: id})
}

// Interrupt stops the open turn, with its calls, subagents and questions, and all
// background work. It holds the pending messages until Resume. It returns once the turn has ended,
// which is at most 5 s later, with an account of every call.
//
// If the store fails, the error is an event.ErrUnavailable. This runtime still ends what it
// runs for the session, and stores the stop when it can. Repeat the stop under its ID to get the report.
func (s *Session) Interrupt(ctx context.Context, stop event.Stop) (event.Report, error) {
	if err := s.screenIfAny(ctx, &stop.Message); err != nil {
		return event.Report{}, err
	}
	cmd, err := machine.NewInterrupt(stop, engine.NewID("s-"), engine.NewID("m-"), s.limits())
	if err != nil {
		return event.Report{}, err
	}
	stopped, err := do(ctx, s, cmd)
	if engine.IsStoreFailure(err) {
		err = s.stopLocally(cmd, err)
	}
	if err != nil {
		return event.Report{}, err
	}
	return awaitStop(ctx, s, machine.GetReport{Stopped: stopped})
}

// awaitStop carries out a command that waits for a stop, and ends the grace
// period itself in case the turn's owner does not.
func awaitStop[R any](ctx context.Context, s *Session, cmd machine.Command[R]) (R, error) {
	for {
		grace, cancel := context.WithTimeout(ctx, machine.StopGrace)
		result, err := do(grace, s, cmd)
		cancel()
		if !errors.Is(err, context.DeadlineExceeded) {
			return result, err
		}
		if _, err := do(ctx, s, machine.Tick{Subagents: true}); err != nil {
			return result, err
		}
	}
}

// Pause lets the present step finish and opens no other until Resume, in
// subagents too.
func (s *Session) Pause(ctx context.Context) (event.Session, error) {
	return do(ctx, s, machine.Pause{})
}

// Resume lifts a pause and releases the held messages, in subagents too.
func (s *Session) Resume(ctx context.Context) (event.Session, error) {
	return do(ctx, s, machine.Resume{})
}

// Question returns a question of the session or of a subagent, open or closed.
func (s *Session) Question(ctx context.Context, id string) (event.Question, error) {
	return do(ctx, s, machine.GetQuestion{ID: id})
}

// Answer resolves an open question of the session or of a subagent. An answer
// that does not fit leaves it open. Giving the same answer again is harmless. An
// approved call is skipped if a steer is unread that the answer's Seen does not cover.
func (s *Session) Answer(ctx context.Context, question string, answer event.Answer) error {
	values := string(answer.Values)
	if err := s.screen(ctx, answer.Sender, &answer.Text, &answer.Reason, &values); err != nil {
		return err
	}
	answer.Values = []byte(values)
	_, err := do(ctx, s, machine.Resolve{ID: question, Answer: answer})
	return err
}

// Dismiss closes a question without an answer, which denies an approval. The
// log names sender, which may be empty.
func (s *Session) Dismiss(ctx context.Context, question, sender string) error {
	_, err := do(ctx, s, machine.Resolve{ID: question, Answer: event.Answer{Sender: sender}, Dismiss: true})
	return err
}

// ClearApprovals ends the session's standing approvals with these ids, or all of them
// if none is given. Their calls then ask again.
func (s *Session) ClearApprovals(ctx context.Context, ids ...string) (event.Session, error) {
	return do(ctx, s, machine.ClearApprovals{IDs: slices.Clone(ids)})
}

// CancelCall stops one call, delegation or piece of background work, keeps a call from
// starting, or gives up on a deferred one. The turn carries on, and the model is told.
func (s *Session) CancelCall(ctx context.Context, call string) error {
	_, err := do(ctx, s, machine.CancelCall{Call: call})
	return err
}

// Compact has the oldest part of history summarised for the model: at the next
// boundary, or at once if no turn is open. It returns once the request is
// stored. The log and the transcript keep everything.
func (s *Session) Compact(ctx context.Context) (event.Session, error) {
	return do(ctx, s, machine.RequestCompaction{})
}

// Redact puts a placeholder for a delivered message in later requests, such as
// for one that the provider refuses. Summaries that were made from it are discarded.
// It erases nothing: the log and the transcript keep the message.
func (s *Session) Redact(ctx context.Context, id string) (event.Receipt, error) {
	return do(ctx, s, machine.Redact{ID: id})
}

// Configure creates the session, or merges settings into it. With a History it only creates one:
// for a session that exists it returns event.ErrIDConflict, unless the same history made that.
func (s *Session) Configure(ctx context.Context, edit event.SettingsEdit) (event.Session, error) {
	conversation, err := s.readImport(ctx, edit.History)
	if err != nil {
		return event.Session{}, err
	}
	return do(ctx, s, machine.Configure{SettingsEdit: edit, Conversation: conversation})
}

// Delete stops the session, then erases it and its subagents. After an error it
// may be closed to messages and not yet erased: delete it again.
func (s *Session) Delete(ctx context.Context) error {
	err := s.closeAndDelete(ctx)
	if err != nil && !machine.IsChildID(s.id) && (errors.Is(err, event.ErrUnreadable) || engine.IsStoreFailure(err) && s.rt.isFull(ctx)) {
		return s.rt.engine.Erase(ctx, s.id)
	}
	return err
}

func (s *Session) closeAndDelete(ctx context.Context) error {
	_, err := do(ctx, s, machine.Close{})
	if err != nil {
		return err
	}
	// Not finding it now means that another Delete got there first.
	if _, err := awaitStop(ctx, s, machine.Delete{}); !errors.Is(err, event.ErrNotFound) {
		return err
	}
	return nil
}

// Info returns the session's present state, with its inbox and open questions.
func (s *Session) Info(ctx context.Context) (event.Session, error) {
	return s.AbridgedInfo(ctx, math.MaxInt)
}

// AbridgedInfo is Info with at most inboxText bytes of pending text, and reads no more than
// that. A message whose text does not fit has [event.Receipt.TextLeftOut] in its place. The
// methods that change a session and return it abridge it too, to [event.AbridgedInbox].
func (s *Session) AbridgedInfo(ctx context.Context, inboxText int) (event.Session, error) {
	if account := memory.AccountOf(ctx); account != nil && inboxText > event.AbridgedInbox {
		return s.infoWithin(ctx, account, inboxText)
	}
	return do(ctx, s, machine.GetSession{InboxText: &inboxText})
}

// Turn describes a turn, open or ended. They are numbered from 1.
func (s *Session) Turn(ctx context.Context, number int) (event.Turn, error) {
	return do(ctx, s, machine.GetTurn{Number: number})
}

// Transcript returns a page of the conversation as a person reads it.
func (s *Session) Transcript(ctx context.Context, q event.TranscriptQuery) (event.Transcript, error) {
	limit, err := pageSize(q.Limit, 200)
	if err != nil {
		return event.Transcript{}, err
	}
	f, release, err := s.rt.engine.Open(ctx, s.id)
	if err != nil {
		return event.Transcript{}, err
	}
	defer release()
	page, err := f.Transcript(ctx, q.Before, limit)
	if err != nil {
		return event.Transcript{}, err
	}
	rewound, err := do(ctx, s, machine.GetRewound{})
	for i, e := range page.Entries {
		page.Entries[i].Rewound = slices.ContainsFunc(rewound, func(r event.SeqRange) bool { return r.Has(e.Seq) })
	}
	return page, err
}

// Image returns the image or the file that a part names by its digest.
func (s *Session) Image(ctx context.Context, digest string) (event.Part, error) {
	if err := s.reserveForBlob(ctx, machine.GetBlobSize{Digest: digest}); err != nil {
		return event.Part{}, err
	}
	image, err := do(ctx, s, machine.GetImage{Digest: digest})
	if err != nil {
		return event.Part{}, err
	}
	return event.PartOf(image.MediaType, image.Data, digest), nil
}

// SavedFile returns the content of a file that an [event.FileSaved] names by its digest.
func (s *Session) SavedFile(ctx context.Context, digest string) ([]byte, error) {
	if err := s.reserveForBlob(ctx, machine.GetBlobSize{Digest: digest, File: true}); err != nil {
		return nil, err
	}
	return do(ctx, s, machine.GetFile{Digest: digest})
}

// View yields what a person sees of the session: first what has happened, as q selects, and
// then what happens. Unless q has an end, it ends with one error, as Events does.
func (s *Session) View(ctx context.Context, q event.ViewQuery) iter.Seq2[event.Frame, error] {
	return view.Follow(ctx, s, view.Reader{Grant: event.Grant{Scopes: []event.Scope{event.ScopeInspect}}, SessionID: s.id}, q)
}

// Events yields the stored events whose seq is above after, then new ones as
// they are stored, with live deltas between them. A slow reader only falls
// behind. It ends with one error: ctx's, or that the session does not exist or
// the runtime has closed. The bodies are shared, and must not be changed.
func (s *Session) Events(ctx context.Context, after int64) iter.Seq2[event.Event, error] {
	return func(yield func(event.Event, error) bool) {
		err := s.rt.engine.Follow(ctx, s.id, after, func(e event.Event) bool { return yield(e, nil) })
		if err != nil {
			yield(event.Event{}, err)
		}
	}
}
