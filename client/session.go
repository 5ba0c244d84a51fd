package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/steerway/steerway/event"
)

// Session is a handle on one conversation. It holds nothing, and is safe for
// concurrent use.
//
// A method that changes the session returns once the change is on the server's
// disk. If its ctx ends first, or it returns event.ErrUnavailable, the change
// may or may not be stored.
type Session struct {
	client *Client
	id     string
}

// ID returns the session's id.
func (s *Session) ID() string { return s.id }

func (s *Session) request(method string, body any, path ...string) request {
	return request{method: method, path: append([]string{s.id}, path...), body: body}
}

func (s *Session) requestOnce(method string, body any, path ...string) request {
	req := s.request(method, body, path...)
	req.unrepeatable = true
	return req
}

func do[T any](ctx context.Context, s *Session, req request) (T, error) {
	value, _, err := call[T](ctx, s.client, req)
	return value, err
}

func newID(prefix string) string { return prefix + strings.ToLower(rand.Text()[:20]) }

// checkUTF8 refuses what encoding/json would alter without a word.
func checkUTF8(texts ...string) error {
	for _, text := range texts {
		if !utf8.ValidString(text) {
			return event.ErrInvalid.Errorf("the text is not UTF-8; convert it and send it again")
		}
	}
	return nil
}

func checkMessage(m *event.Message) error {
	if m == nil {
		return nil
	}
	texts := []string{m.Text, m.Sender}
	for _, part := range m.Parts {
		texts = append(texts, part.Text)
	}
	return checkUTF8(texts...)
}

// Send puts a message in the inbox, and creates the session if need be. A
// message without an ID is given one, so that no retry can double it.
func (s *Session) Send(ctx context.Context, m event.Message) (event.Receipt, error) {
	if err := checkMessage(&m); err != nil {
		return event.Receipt{}, err
	}
	fresh := m.ID == ""
	if fresh {
		m.ID = newID("m-")
	}
	req := s.request(http.MethodPost, m, "messages")
	req.id = m.ID
	receipt, r, err := call[event.Receipt](ctx, s.client, req)
	receipt.Repeat = err == nil && !fresh && r.status == http.StatusOK
	return receipt, err
}

// Steer sends text that the model sees at its next request. It starts a turn if
// none is open.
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

// Complete gives a deferred call its result, which the model gets once, as a notify.
// Giving the same result again is harmless, and another is an event.ErrAlreadyAnswered.
func (s *Session) Complete(ctx context.Context, result event.Result) (event.Receipt, error) {
	if err := checkUTF8(result.Output, result.Sender); err != nil {
		return event.Receipt{}, err
	}
	receipt, r, err := call[event.Receipt](ctx, s.client, s.request(http.MethodPost, result, "results"))
	receipt.Repeat = err == nil && r.status == http.StatusOK
	return receipt, err
}

// Retry opens a turn on history as it stands, after one that failed or reached a limit.
// Otherwise it returns event.ErrNothingToRetry. An empty id is made up, so that no
// repeat of the request opens a second turn.
func (s *Session) Retry(ctx context.Context, id string) (event.Session, error) {
	return do[event.Session](ctx, s, s.request(http.MethodPost, map[string]string{"id": cmp.Or(id, newID("r-"))}, "retry"))
}

// Receipt says where a message is now.
func (s *Session) Receipt(ctx context.Context, id string) (event.Receipt, error) {
	return do[event.Receipt](ctx, s, s.request(http.MethodGet, nil, "messages", id))
}

// Wait returns a message's receipt once it has come as far as until, or once it
// cannot get further without a person. It outlasts a quick restart of the server.
func (s *Session) Wait(ctx context.Context, id string, until event.Until) (event.Receipt, error) {
	req := s.request(http.MethodGet, nil, "messages", id)
	req.query = url.Values{"wait": {string(until)}, "timeout": {"25"}}
	for {
		receipt, r, err := call[event.Receipt](ctx, s.client, req)
		if err != nil || r.header.Get("Steerway-Wait") != "timeout" {
			return receipt, err
		}
		// A server that is shutting down answers at once.
		if err := sleep(ctx, 2*s.client.firstPause); err != nil {
			return event.Receipt{}, err
		}
	}
}

// Edit changes a pending message. If the model got it first, the error is an
// [*event.Error] with event.ErrNotPending and the receipt.
func (s *Session) Edit(ctx context.Context, id string, edit event.Edit) (event.Receipt, error) {
	if edit.Text != nil {
		if err := checkUTF8(*edit.Text); err != nil {
			return event.Receipt{}, err
		}
	}
	return do[event.Receipt](ctx, s, s.requestOnce(http.MethodPatch, edit, "messages", id))
}

// Cancel withdraws a pending message, which the model then never sees. It loses
// a race with the model as Edit does.
func (s *Session) Cancel(ctx context.Context, id string) (event.Receipt, error) {
	return do[event.Receipt](ctx, s, s.request(http.MethodDelete, nil, "messages", id))
}

// Interrupt stops the open turn and holds the pending messages until Resume. It
// returns once the turn has ended, with an account of every call. A stop without
// an ID is given one, so that no retry can stop a later turn.
func (s *Session) Interrupt(ctx context.Context, stop event.Stop) (event.Report, error) {
	if err := checkMessage(stop.Message); err != nil {
		return event.Report{}, err
	}
	if stop.ID == "" {
		stop.ID = newID("s-")
	}
	req := s.request(http.MethodPost, stop, "interrupt")
	req.id = stop.ID
	return do[event.Report](ctx, s, req)
}

// Pause lets the present step finish and opens no other until Resume.
func (s *Session) Pause(ctx context.Context) (event.Session, error) {
	return do[event.Session](ctx, s, s.request(http.MethodPost, nil, "pause"))
}

// Resume lifts a pause and releases the held messages.
func (s *Session) Resume(ctx context.Context) (event.Session, error) {
	return do[event.Session](ctx, s, s.requestOnce(http.MethodPost, nil, "resume"))
}

// Answer resolves an open question of the session or of a subagent. An answer
// that does not fit leaves it open. Giving the same answer again is harmless.
// An approval over a steer that [event.Answer.Seen] does not cover succeeds, and
// its call is skipped.
func (s *Session) Answer(ctx context.Context, question string, answer event.Answer) error {
	if err := checkUTF8(answer.Text, answer.Reason, answer.Sender); err != nil {
		return err
	}
	_, err := do[event.Session](ctx, s, s.request(http.MethodPost, answer, "questions", question, "answer"))
	return err
}

// Dismiss closes a question without an answer, which denies an approval. The
// log names sender, which may be empty.
func (s *Session) Dismiss(ctx context.Context, question, sender string) error {
	_, err := do[event.Session](ctx, s, s.request(http.MethodPost, event.Answer{Sender: sender}, "questions", question, "dismiss"))
	return err
}

// ClearApprovals ends the standing approvals with these ids, or all of them if none
// is given. It takes the ids in order, and stops at the first that is refused.
func (s *Session) ClearApprovals(ctx context.Context, ids ...string) (session event.Session, err error) {
	if len(ids) == 0 {
		return do[event.Session](ctx, s, s.requestOnce(http.MethodDelete, nil, "approvals"))
	}
	for _, id := range ids {
		if session, err = do[event.Session](ctx, s, s.requestOnce(http.MethodDelete, nil, "approvals", id)); err != nil {
			break
		}
	}
	return session, err
}

// CancelCall stops one call or delegation, or keeps it from starting. The turn
// carries on, and the model is told.
func (s *Session) CancelCall(ctx context.Context, call string) error {
	_, err := do[event.Session](ctx, s, s.requestOnce(http.MethodPost, nil, "calls", call, "cancel"))
	return err
}

// Compact has the oldest part of history summarised for the model: at the next
// boundary, or at once if no turn is open. It returns once the request is stored.
func (s *Session) Compact(ctx context.Context) (event.Session, error) {
	return do[event.Session](ctx, s, s.requestOnce(http.MethodPost, nil, "compact"))
}

// Redact puts a placeholder for a delivered message in later requests. Summaries that were
// made from it are discarded. It erases nothing: the log and the transcript keep the message.
func (s *Session) Redact(ctx context.Context, id string) (event.Receipt, error) {
	return do[event.Receipt](ctx, s, s.request(http.MethodPost, nil, "messages", id, "redact"))
}

// Configure creates the session, or merges settings into it.
func (s *Session) Configure(ctx context.Context, edit event.SettingsEdit) (event.Session, error) {
	var texts []string
	for _, text := range []*string{edit.Title, edit.Instructions, edit.Workspace} {
		if text != nil {
			texts = append(texts, *text)
		}
	}
	for key, value := range edit.Metadata {
		texts = append(texts, key, value)
	}
	if err := checkUTF8(texts...); err != nil {
		return event.Session{}, err
	}
	session, r, err := call[event.Session](ctx, s.client, s.request(http.MethodPut, edit))
	session.Created = err == nil && r.status == http.StatusCreated
	return session, err
}

// Delete stops the session, then erases it and its subagents.
func (s *Session) Delete(ctx context.Context) error {
	r, err := s.client.fetch(ctx, s.requestOnce(http.MethodDelete, nil))
	if err == nil && r.status != http.StatusNoContent {
		return s.client.errForeign("HTTP " + strconv.Itoa(r.status))
	}
	return err
}

// Info returns the session's present state, with its inbox and open questions.
func (s *Session) Info(ctx context.Context) (event.Session, error) {
	return do[event.Session](ctx, s, s.request(http.MethodGet, nil))
}

// AbridgedInfo is Info with at most inboxText bytes of pending text. A message whose text
// does not fit has [event.Receipt.TextLeftOut] in its place.
func (s *Session) AbridgedInfo(ctx context.Context, inboxText int) (event.Session, error) {
	req := s.request(http.MethodGet, nil)
	req.query = url.Values{"inbox_text": {strconv.Itoa(min(max(inboxText, 0), math.MaxInt32))}}
	return do[event.Session](ctx, s, req)
}

// Turn describes a turn, open or ended. They are numbered from 1.
func (s *Session) Turn(ctx context.Context, number int) (event.Turn, error) {
	return do[event.Turn](ctx, s, s.request(http.MethodGet, nil, "turns", strconv.Itoa(number)))
}

// Transcript returns a page of the conversation as a person reads it.
func (s *Session) Transcript(ctx context.Context, q event.TranscriptQuery) (event.Transcript, error) {
	req := s.request(http.MethodGet, nil, "transcript")
	req.query = url.Values{"before": number(q.Before), "limit": number(q.Limit)}
	return do[event.Transcript](ctx, s, req)
}

// Image returns the image or the file that a part names by its digest.
func (s *Session) Image(ctx context.Context, digest string) (event.Part, error) {
	r, err := s.client.fetch(ctx, s.request(http.MethodGet, nil, "blobs", digest))
	if err != nil {
		return event.Part{}, err
	}
	return event.PartOf(r.header.Get("Content-Type"), r.body, digest), nil
}

// SavedFile returns a file's content before or after a change, by the digest that a
// file.saved event gives. It needs the scope inspect.
func (s *Session) SavedFile(ctx context.Context, digest string) ([]byte, error) {
	r, err := s.client.fetch(ctx, s.request(http.MethodGet, nil, "files", digest))
	if err != nil {
		return nil, err
	}
	return r.body, nil
}
