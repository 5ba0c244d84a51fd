package machine

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/steerway/steerway/event"
)

const (
	maxQuestion  = 64 << 10 // its text, its schema, and its answer, each
	maxQuestions = 32       // per call
	maxRef       = 256
)

// Ask parks a running call until a person answers. The call is then started
// again, with the answer. Repeating it is harmless, even after that answer.
type Ask struct {
	Fence
	Step int
	Call string
	// Answered counts the answers that this run of the call was started with. A
	// loop that cannot tell gives the largest int.
	Answered int
	Text     string
	// Schema makes it a form.
	Schema json.RawMessage
	// Timeout, unless 0, is how many seconds the question stays open.
	Timeout float64
}

func (cmd Ask) decide(d *decision, s *State) (None, error) {
	if c := s.Turn.call(cmd.Call); c != nil && cmd.repeats(c) {
		_, err := d.checkFence(s, cmd.Fence)
		if err == nil && cmd.differsFromOpen(d, s, c) {
			err = event.ErrInvalid.Errorf("call %q already has another question open; ask again once its next start has brought that answer", c.ID)
		}
		return None{}, err
	}
	c, err := d.suspendable(s, cmd.Fence, cmd.Step, cmd.Call)
	if err = cmp.Or(err, d.checkQuestionTimeout(s, cmd.Timeout)); err != nil {
		return None{}, err
	}
	q := event.Question{Kind: event.TextQuestion, Text: prefix(cmd.Text, maxQuestion), Expires: d.after(cmd.Timeout)}
	switch {
	case len(cmd.Text) > maxQuestion || len(cmd.Schema) > maxQuestion:
		return None{}, event.ErrTooLarge.Errorf("a question and a form's schema may each have %d bytes", maxQuestion)
	case len(c.Answers) >= maxQuestions:
		return None{}, event.ErrTooLarge.Errorf("one call may ask %d questions", maxQuestions)
	case len(cmd.Schema) > 0:
		q.Kind, q.Schema = event.FormQuestion, compact(cmd.Schema)
		if _, err := formSchema(q.Schema); err != nil {
			return None{}, event.ErrInvalid.Errorf("the form's schema is not usable: %v", err)
		}
	case strings.TrimSpace(q.Text) == "":
		return None{}, event.ErrInvalid.Errorf("the question is blank")
	}
	if !d.stopInstead(s, c) {
		d.openQuestion(s, c, q)
	}
	return None{}, nil
}

func (cmd Ask) repeats(c *Call) bool {
	return c.Phase == asking && !c.Approving || len(c.Answers) > cmd.Answered || c.Phase == unstarted && len(c.Answers) > 0
}

// differsFromOpen keeps a call from taking one question's answer for another's.
func (cmd Ask) differsFromOpen(d *decision, s *State, c *Call) bool {
	if c.Phase != asking || c.Approving || len(c.Answers) > cmd.Answered {
		return false
	}
	open, _ := d.findQuestion(s, c.Question)
	return open.Text != prefix(cmd.Text, maxQuestion) || !reflect.DeepEqual(valueOf(open.Schema), valueOf(cmd.Schema))
}

func (d *decision) findQuestion(s *State, id string) (_ event.Question, open bool) {
	i := slices.IndexFunc(s.Questions, func(q OpenQuestion) bool { return q.ID == id })
	if i < 0 {
		return event.Question{}, false
	}
	return eventAs[*event.QuestionOpened](d, s, s.Questions[i].Seq).Question, true
}

func errNotStarted(c *Call) error {
	return event.ErrInvalid.Errorf("call %q is not running: start it first", c.ID)
}

// suspendable returns a running call that is about to wait on a person or on a
// subagent.
func (d *decision) suspendable(s *State, f Fence, step int, id string) (*Call, error) {
	over, err := d.checkFence(s, f)
	if err != nil {
		return nil, err
	}
	c, _, err := d.findCallOf(s, step, id)
	switch {
	case err != nil:
		return nil, err
	case c == nil || over.IsOver():
		return nil, event.ErrStepMismatch.Errorf("call %q is no longer open under this lease", id)
	case c.Phase != running:
		return nil, errNotStarted(c)
	case s.Turn.isDetached(c):
		return nil, event.ErrInvalid.Errorf("call %q was detached, so it can no longer ask or delegate", id)
	}
	return c, nil
}

// stopInstead ends a call that was stopped just as it began to wait.
func (d *decision) stopInstead(s *State, c *Call) (stopped bool) {
	switch {
	case !c.Cancelling.IsZero():
		d.finish(s, c, result{status: event.CallCancelled, began: true})
	case s.Turn.Ending != nil:
		d.finish(s, c, result{status: event.CallInterrupted})
	default:
		return false
	}
	return true
}

// storedCall returns an open call as the model made it.
func (d *decision) storedCall(s *State, c *Call) event.Call { return d.storedCallAt(s, c.Reply, c.ID) }

func (d *decision) storedCallAt(s *State, reply int64, id string) event.Call {
	if proposed, is := d.event(s, reply).(*event.EffectProposed); is {
		return proposed.Call
	}
	calls := eventAs[*event.StepReplied](d, s, reply).Calls
	return calls[slices.IndexFunc(calls, func(call event.Call) bool { return call.ID == id })]
}

func (d *decision) openQuestion(s *State, c *Call, q event.Question) {
	// The log's part keeps an old answer from fitting a recreated session.
	q.ID = fmt.Sprintf("q%d-%08x", s.Seq+1, uint32(s.Log))
	q.Session, q.Call, q.Tool, q.Opened = s.ID, c.ID, c.Tool, d.now
	q.Expires = cmp.Or(q.Expires, d.after(d.storedCall(s, c).QuestionTimeout), d.after(d.policy(s).QuestionTimeout.Seconds()))
	d.emit(s, &event.QuestionOpened{Question: q})
	for _, ancestor := range d.ancestors(s) {
		d.emit(ancestor, &event.QuestionOpened{Question: q})
	}
}

func (d *decision) closeQuestion(s *State, closed event.QuestionClosed) {
	for _, ancestor := range d.ancestors(s) {
		above := closed
		above.Session = s.ID
		d.emit(ancestor, &above)
	}
	d.emit(s, &closed)
}

func (d *decision) checkQuestionTimeout(s *State, seconds float64) error {
	if seconds == 0 {
		return nil
	}
	return cmp.Or(checkSeconds("a question's timeout", seconds, MaxWait), d.needTimers(s, "deadlines"))
}

// expireQuestion closes a question that nobody has answered in time. It never approves.
func (d *decision) expireQuestion(s *State, id string) {
	c := s.Turn.asker(id)
	d.closeQuestion(s, event.QuestionClosed{ID: id, Resolution: event.Expired})
	d.finishWithoutRunning(s, c, result{status: event.CallExpired})
	d.finishUnstarted(s, result{status: event.CallSkipped, why: whyAfterExpiry})
}

func errExpired(id string) error {
	return event.ErrQuestionClosed.Errorf("question %q has expired; nothing ran on this answer. Send a message to have it asked again", id)
}

// GetQuestion finds a question, open or closed.
type GetQuestion struct{ ID string }

func (q GetQuestion) decide(d *decision, s *State) (event.Question, error) {
	var opened *event.QuestionOpened
	if validID(q.ID) {
		opened = keptEvent[*event.QuestionOpened](d, s, askedKey(q.ID))
	}
	if opened == nil {
		return event.Question{}, errNoQuestion(s, q.ID)
	}
	question := opened.Question
	question.Input, question.Schema = slices.Clone(question.Input), slices.Clone(question.Schema)
	return question, nil
}

func errNoQuestion(s *State, id string) error {
	return event.ErrNotFound.Errorf("session %q has no question %.140q", s.ID, id)
}

// Resolve answers or dismisses a question, in the session that asks it or in
// any ancestor. Repeating it is harmless.
type Resolve struct {
	ID      string
	Answer  event.Answer
	Dismiss bool
}

func (cmd Resolve) decide(d *decision, s *State) (None, error) {
	if err := checkSender(cmd.Answer.Sender); err != nil {
		return None{}, err
	}
	if len(cmd.Answer.Ref) > maxRef || !utf8.ValidString(cmd.Answer.Ref) {
		return None{}, event.ErrInvalid.Errorf("ref must be UTF-8 text of at most %d bytes", maxRef)
	}
	q, open := d.findQuestion(s, cmd.ID)
	if !open {
		return None{}, cmd.repeat(d, s)
	}
	if d.hasCome(q.Expires) { // its timer is about to fire
		return None{}, errExpired(q.ID)
	}
	answer, resolution := cmd.Answer, event.Dismissed
	if !cmd.Dismiss {
		if err := cmp.Or(checkAnswer(q, answer), checkSeenAndAlways(s, q, answer)); err != nil {
			return None{}, event.ErrInvalidAnswer.Errorf("%v. The question is still open", err)
		}
		answer.Text, answer.Reason = prefix(answer.Text, maxQuestion), prefix(answer.Reason, maxQuestion)
		answer.Values, resolution = compact(answer.Values), event.Answered
		if answer.Approve != nil {
			answer.Approve = new(*answer.Approve) // the caller keeps its own
		}
	}

	asker := d.Session(q.Session)
	c := asker.Turn.asker(q.ID)
	approved := !cmd.Dismiss && q.Kind == event.ApprovalQuestion && *answer.Approve
	if approved {
		d.inheritLate(asker)
	}
	skipped := approved && d.hasUnseenSteer(s, q, answer)
	d.closeQuestion(asker, event.QuestionClosed{ID: q.ID, Resolution: resolution, Answer: answer, Skipped: skipped})
	if approved && answer.Always && !skipped {
		approval := approvalFor(asker, q.Tool, q.Input)
		approval.ID, approval.Reason, approval.Sender = q.ID, answer.Reason, answer.Sender
		d.emit(s, &event.ApprovalGranted{Approval: approval})
	}
	switch {
	case skipped:
		d.skipForSteer(asker, c, whyApprovedUnseen)
	case q.Kind == event.ApprovalQuestion && !approved:
		d.finishWithoutRunning(asker, c, result{status: event.CallDenied, why: whyDenied(answer.Reason)})
		d.finishUnstarted(asker, result{status: event.CallSkipped, why: whyAfterDenial})
	case cmd.Dismiss:
		d.finishWithoutRunning(asker, c, result{status: event.CallCancelled, why: whyDismissed})
	}
	return None{}, nil
}

// repeat answers for a question that is not open.
func (cmd Resolve) repeat(d *decision, s *State) error {
	var closed *event.QuestionClosed
	if validID(cmd.ID) {
		closed = keptEvent[*event.QuestionClosed](d, s, questionKey(cmd.ID))
	}
	switch {
	case closed == nil:
		return errNoQuestion(s, cmd.ID)
	case closed.Resolution == event.Expired:
		return errExpired(cmd.ID)
	case closed.Resolution == event.Withdrawn:
		return event.ErrQuestionClosed.Errorf("question %q was closed when its call was stopped; nothing ran on this answer", cmd.ID)
	case cmd.Dismiss == (closed.Resolution == event.Dismissed) && sameAnswer(closed.Answer, cmd.Answer):
		return nil
	}
	return event.ErrAlreadyAnswered.Errorf("question %q was already %s in another way; send a steer to correct that", cmd.ID, closed.Resolution)
}

func sameAnswer(a, b event.Answer) bool {
	return reflect.DeepEqual(a.Approve, b.Approve) && a.Always == b.Always && a.Reason == prefix(b.Reason, maxQuestion) &&
		a.Text == b.Text && reflect.DeepEqual(valueOf(a.Values), valueOf(b.Values))
}

// valueOf decodes JSON, and gives nil for anything else.
func valueOf(data json.RawMessage) (value any) {
	if json.Unmarshal(data, &value) != nil {
		return nil
	}
	return value
}

func checkSeenAndAlways(s *State, q event.Question, a event.Answer) error {
	switch {
	case a.Seen < 0 || a.Seen > s.Seq:
		return fmt.Errorf("seen is %d, and session %q has %d events: give the seq of that session as it was shown", a.Seen, s.ID, s.Seq)
	case !a.Always:
	case !q.OffersAlways:
		return errors.New("this question does not offer always: answer it without")
	case a.Approve != nil && !*a.Approve:
		return errors.New("always goes with an approval, and not with a denial")
	case len(s.Approvals) >= maxApprovals:
		return fmt.Errorf("the session has %d standing approvals, which is the limit: clear some, or approve without always", maxApprovals)
	}
	return nil
}

func checkAnswer(q event.Question, a event.Answer) error {
	if len(a.Text)+len(a.Reason)+len(a.Values) > maxQuestion {
		return fmt.Errorf("an answer may have %d bytes", maxQuestion)
	}
	verdict, text, values := a.Approve != nil || a.Reason != "", a.Text != "", len(a.Values) > 0
	switch q.Kind {
	case event.ApprovalQuestion:
		if a.Approve == nil || text || values {
			return errors.New("this is an approval: answer it with approve, true or false, and at most a reason")
		}
	case event.TextQuestion:
		if strings.TrimSpace(a.Text) == "" || verdict || values {
			return errors.New("this is a question: answer it with text that is not blank, and nothing else")
		}
	case event.FormQuestion:
		if !bytes.HasPrefix(compact(a.Values), []byte("{")) || verdict || text {
			return errors.New("this is a form: answer it with values, a JSON object, and nothing else")
		}
		if name, found := doubledName(json.NewDecoder(bytes.NewReader(a.Values))); found {
			return fmt.Errorf("the field %.100q is given twice; keep one", name)
		}
		if err := checkValues(q.Schema, a.Values); err != nil {
			return fmt.Errorf("the values do not fit the form: %w", err)
		}
	}
	return nil
}
