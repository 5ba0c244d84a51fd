package machine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/steerway/steerway/event"
)

// An import and a fork both start a session with a conversation that took place elsewhere.
// It is copied entry by entry, so the new session owes nothing to any other.

// Limits on such a conversation. The bytes are those of its text, inputs, images and files.
const (
	MaxImportEntries = 50_000
	MaxImportBytes   = 64 << 20
)

// Conversation is one that has been checked, and is ready to start a session with.
type Conversation struct {
	entries []event.HistoryImported
	images  map[string]Image
	// source stands for the request, so that a repeat can be told from another one.
	source string
	// forkOf is the session that it was copied from, if any, and model the one that last ran there.
	forkOf, model string
}

// NewImport checks a conversation that a caller has given. Its errors name the entry at fault.
func NewImport(given []event.Entry, limits Limits) (*Conversation, error) {
	if len(given) > MaxImportEntries {
		return nil, event.ErrTooLarge.Errorf("history has %d entries; the limit is %d", len(given), MaxImportEntries)
	}
	im := importer{limits: limits, messages: map[string]bool{}, calls: map[string]bool{}}
	for i := 0; i < len(given); i++ {
		entry, err := im.read(i, given[i])
		if err != nil {
			return nil, err
		}
		results, err := im.readResults(i, &entry, given[i+1:])
		if err != nil {
			return nil, err
		}
		im.entries, i = append(append(im.entries, entry), results...), i+len(results)
	}
	c := &Conversation{images: im.draft.Images, source: digestOf(encode(im.entries))}
	for _, entry := range im.entries {
		c.entries = append(c.entries, event.HistoryImported{Entry: entry})
	}
	return c, c.checkSize()
}

type importer struct {
	limits  Limits
	entries []event.Entry
	// draft collects the images and files of all entries.
	draft Draft
	// messages and calls have the ids that are taken.
	messages, calls map[string]bool
}

func errAt(i int, format string, args ...any) error {
	return event.ErrInvalid.Errorf("history[%d]: %s", i, fmt.Sprintf(format, args...))
}

func (im *importer) read(i int, given event.Entry) (e event.Entry, err error) {
	e = event.Entry{Role: Folded(given.Role), Time: given.Time.UTC()}
	if e.Content, err = im.readContent(given); err != nil {
		return e, errAt(i, "%v", err)
	}
	switch isBlank := strings.TrimSpace(e.Text) == "" && !slices.ContainsFunc(e.Parts, isAttachment); {
	case e.Role == event.ToolRole:
		return e, errAt(i, "the result of %.140q does not follow an entry of the assistant that makes that call, or is its second", given.Call)
	case e.Role != event.UserRole && e.Role != event.AssistantRole && e.Role != event.NoticeRole:
		return e, errAt(i, "%.40q is not a role: use user, assistant, tool or notice. A system prompt goes in instructions", string(given.Role))
	case e.Role != event.AssistantRole && len(given.Calls) > 0:
		return e, errAt(i, "only the assistant makes calls")
	case e.Role != event.UserRole && slices.ContainsFunc(e.Parts, isAttachment):
		return e, errAt(i, "only a user's message or a call's result may have an image or a file")
	case isBlank && len(given.Calls) == 0:
		return e, errAt(i, "the entry is blank; leave it out")
	case len(given.Calls) > MaxCalls:
		return e, errAt(i, "the entry has %d calls; the limit is %d", len(given.Calls), MaxCalls)
	case e.Role != event.UserRole:
		e.Parts, e.Calls = nil, given.Calls
		return e, nil
	}
	e.Message, e.Mode, e.Sender = cmp.Or(given.Message, fmt.Sprintf("import~%d", i)), event.Followup, given.Sender
	if im.messages[e.Message] || !validID(e.Message) && !madeID.MatchString(e.Message) {
		return e, errAt(i, "the message id %.140q is used twice, or is not valid", e.Message)
	}
	if im.messages[e.Message] = true; e.Sender != "" {
		e.Editor = given.Editor
	}
	if err := cmp.Or(checkSender(e.Sender), checkSender(e.Editor)); err != nil {
		return e, errAt(i, "%v", err)
	}
	return e, nil
}

// readContent checks what an entry of any role has. It takes Parts if there are any, since a
// worker's history repeats their text in Text.
func (im *importer) readContent(given event.Entry) (content event.Content, err error) {
	if year := given.Time.UTC().Year(); year < 0 || year > 9999 { // JSON has no form for it
		return content, fmt.Errorf("its time is in the year %d in UTC; correct it, or leave it out", year)
	}
	if size := attachedBytes(given.Parts); size > im.limits.ImageBytes {
		return content, fmt.Errorf("its images and files have %d bytes; the limit is %d", size, im.limits.ImageBytes)
	}
	if content.Text = given.Text; len(given.Parts) > 0 {
		if content, err = im.draft.readParts(given.Parts); err != nil {
			return content, err
		}
	}
	if len(content.Text) > im.limits.TextBytes || !utf8.ValidString(content.Text) {
		return content, fmt.Errorf("its text must be UTF-8 of at most %d bytes", im.limits.TextBytes)
	}
	return content, nil
}

// readResults returns the result of each call of the entry at i, in the order of the calls. They
// must be the entries that follow it. A call whose id is unfit or taken gets a new one.
func (im *importer) readResults(i int, reply *event.Entry, rest []event.Entry) (results []event.Entry, err error) {
	reply.Calls, rest = slices.Clone(reply.Calls), rest[:min(len(rest), len(reply.Calls))]
	used := make([]bool, len(rest))
	for n, given := range reply.Calls {
		at := -1
		for j := 0; j < len(rest) && at < 0 && Folded(rest[j].Role) == event.ToolRole; j++ {
			if !used[j] && rest[j].Call == given.ID {
				at, used[j] = j, true
			}
		}
		if at < 0 || given.Tool == "" {
			return nil, errAt(i, "calls[%d], with the id %.140q, needs a tool and a result; put an entry with the role tool and that call right after this one", n, given.ID)
		}
		call, err := cleanCall(event.Call{ID: given.ID, Tool: given.Tool, Input: given.Input, Effect: given.Effect})
		if err != nil {
			return nil, errAt(i, "calls[%d]: %v", n, err)
		}
		for tries := 1; !validID(call.ID) || im.calls[call.ID]; tries++ {
			call.ID = fmt.Sprintf("imported_%d_%d", i, n+tries)
		}
		im.calls[call.ID], reply.Calls[n] = true, call
		result := event.Entry{Role: event.ToolRole, Call: call.ID, Tool: call.Tool, Status: event.CallCompleted, Time: rest[at].Time.UTC()}
		if status := Folded(rest[at].Status); status != "" && status != event.CallCompleted {
			result.Status = event.CallFailed
		}
		if result.Content, err = im.readContent(rest[at]); err != nil {
			return nil, errAt(i+1+at, "%v", err)
		}
		results = append(results, result)
	}
	return results, nil
}

func (c *Conversation) checkSize() error {
	size := 0
	for _, imported := range c.entries {
		e := imported.Entry
		size += len(e.Text) + len(e.Reasoning) + len(e.Raw)
		for _, call := range e.Calls {
			size += len(call.Input)
		}
	}
	for _, image := range c.images {
		size += len(image.Data)
	}
	return CheckImportSize(size)
}

// CheckImportSize refuses a conversation of so many bytes if it cannot start a session.
func CheckImportSize(bytes int) error {
	if bytes > MaxImportBytes {
		return event.ErrTooLarge.Errorf("the conversation has about %d bytes, with its images and files, and a session can start with %d; shorten it, or compact it before a fork", bytes, MaxImportBytes)
	}
	return nil
}

// start makes a session with a conversation. It refuses a session that exists, unless the
// same request made it.
func (d *decision) start(s *State, settings event.Settings, c *Conversation) (event.Session, error) {
	if s.Seq > 0 {
		if eventAs[*event.SessionCreated](d, s, 1).Source != c.source {
			return event.Session{}, event.ErrIDConflict.Errorf("there is already a session %q, and only a new one can start with a conversation; use another id", s.ID)
		}
		return d.describe(s), nil
	}
	d.emit(s, &event.SessionCreated{Settings: settings, ForkOf: c.forkOf, Model: c.model, Source: c.source})
	d.keepImages(s, &Draft{Images: c.images})
	for _, imported := range c.entries {
		d.emit(s, &imported)
	}
	view := d.describe(s)
	view.Created = true
	return view, nil
}
