package machine

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/steerway/steerway/event"
)

const (
	idCharacters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._:@-"

	maxName    = 128
	maxNesting = 100
)

var (
	childPattern = regexp.MustCompile(`^[1-9][0-9]{0,8}(~[1-9][0-9]{0,8}){0,63}$`)
	// madeID matches the ids that the machine gives to copies and to a lead's steers.
	madeID        = regexp.MustCompile(`^[\w.:@-]{1,128}(~[\w.]{1,32}){1,3}$`)
	digestPattern = regexp.MustCompile(`^[0-9a-f]{64}$`)
)

// Dots alone would vanish from the path of a URL.
func validID(id string) bool {
	for _, c := range []byte(id) {
		if !isIDCharacter[c] {
			return false
		}
	}
	return id != "" && len(id) <= 128 && id != "." && id != ".."
}

var isIDCharacter = func() (is [256]bool) {
	for _, c := range idCharacters {
		is[c] = true
	}
	return is
}()

func checkID(what, id string) error {
	if !validID(id) {
		return event.ErrInvalid.Errorf(`%.140q is not a valid %s id: use 1 to 128 letters, digits and "._:@-", other than "." and ".."`, id, what)
	}
	return nil
}

// Root returns the id of the root of a session's tree, or refuses a malformed id.
func Root(session string) (string, error) {
	root, path, isChild := strings.Cut(session, "~")
	if isChild && !childPattern.MatchString(path) {
		root = session
	}
	return root, checkID("session", root)
}

// ParseMode reads a mode as people type it.
func ParseMode(mode event.Mode) (event.Mode, error) {
	switch m := Folded(mode); m {
	case "", event.Followup, event.Steer, event.Inject, event.Interrupt, event.Notify, event.Aside:
		return m, nil
	case "queue", "follow-up":
		return event.Followup, nil
	}
	return "", event.ErrInvalid.Errorf("%.40q is not a mode: use followup (or queue), steer, inject, interrupt, notify or aside", string(mode))
}

// Folded trims and lowers a word of the API, such as a mode, so that any way of typing it works.
func Folded[S ~string](word S) S { return S(strings.ToLower(strings.TrimSpace(string(word)))) }

// Limits bound one message.
type Limits struct {
	TextBytes  int
	ImageBytes int
}

// Draft is a message that has been checked, as far as that needs no session.
type Draft struct {
	ID string
	// Fresh says that ID was made up for it, so it cannot be a repeat.
	Fresh bool
	// Mode is empty if the sender named none.
	Mode         event.Mode
	Held, Urgent bool
	When         When
	Debounce     float64
	event.Content
	// Images has its images and files, by their digests.
	Images map[string]Image
	// StagedIn is the log that has the chunks of Images already, if one does.
	StagedIn int64
	Sender   string
	Turn     int
	NoCreate bool
	// Creator is the tenant of a session that the message creates.
	Creator string
	// author is empty for a person's message.
	author event.Author
	// tooLarge refuses it unless it is a repeat: a limit may have been lowered since.
	tooLarge error
}

// NewDraft checks a message. It takes spareID if the message has none.
func NewDraft(m event.Message, spareID string, limits Limits) (*Draft, error) {
	draft := &Draft{ID: m.ID, Urgent: m.Urgent, Sender: m.Sender, Turn: m.Turn, Creator: m.Creator, NoCreate: m.Create != nil && !*m.Create}
	if m.ID == "" {
		draft.ID, draft.Fresh = spareID, true
	} else if err := checkID("message", m.ID); err != nil {
		return nil, err
	}
	if err := cmp.Or(checkSender(m.Sender), CheckTenant(m.Creator)); err != nil {
		return nil, err
	}
	if err := cmp.Or(draft.readMode(m), draft.readTime(m)); err != nil {
		return nil, err
	}
	if draft.Mode == event.Notify {
		if draft.NoCreate = true; slices.ContainsFunc(m.Parts, func(part event.Part) bool { return Folded(part.Type) != event.TextPart }) {
			return nil, event.ErrInvalid.Errorf("a notify is quoted to the model as data, so it has only text")
		}
	}
	err := draft.readContent(m, limits)
	if errors.Is(err, event.ErrTooLarge) && !draft.Fresh {
		draft.tooLarge, err = err, nil
	}
	return draft, err
}

func checkSender(sender string) error { return checkName("sender", sender) }

func checkName(field, name string) error {
	if len(name) > maxName || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return event.ErrInvalid.Errorf("%s must be one line of at most %d bytes", field, maxName)
	}
	return nil
}

func (draft *Draft) readMode(m event.Message) (err error) {
	switch target := Folded(m.Target); {
	case target == "" && m.Wake == nil:
		draft.Mode, err = ParseMode(m.Mode)
	case m.Mode != "":
		err = event.ErrInvalid.Errorf("give either mode, or target and wake, not both")
	case target == "" || m.Wake == nil:
		err = event.ErrInvalid.Errorf("target and wake go together: give both, or a mode instead")
	case target == event.NextTurn:
		draft.Mode, draft.Held = event.Followup, !*m.Wake
	case target == event.NextStep && *m.Wake:
		draft.Mode = event.Steer
	case target == event.NextStep:
		draft.Mode = event.Inject
	default:
		err = event.ErrInvalid.Errorf("%.40q is not a target: use next_turn or next_step", string(m.Target))
	}
	if err == nil && draft.Urgent && draft.Mode != "" && draft.Mode != event.Steer {
		return errUrgent(draft.Mode)
	}
	return err
}

func (draft *Draft) readTime(m event.Message) error {
	draft.When, draft.Debounce = When{At: m.DeliverAt, Delay: m.Delay}, m.Debounce
	switch {
	case draft.When != When{} && m.Turn != 0:
		return event.ErrInvalid.Errorf("a scheduled message cannot name a turn, which may be over by then; leave out turn")
	case draft.Mode == event.Aside && (draft.When != When{} || m.Turn != 0):
		return event.ErrInvalid.Errorf("a side question is answered at once, apart from any turn; leave out deliver_at, delay and turn")
	case m.Debounce != 0 && (cmp.Or(draft.Mode, event.Followup) != event.Followup || m.Urgent):
		return event.ErrInvalid.Errorf("only a follow-up can be debounced; leave out debounce, or the mode")
	}
	return cmp.Or(draft.When.check(), checkSeconds("debounce", m.Debounce, maxDebounce))
}

func errUrgent(mode event.Mode) error {
	return event.ErrInvalid.Errorf("only a steer can be urgent, and this message would have the mode %s", mode)
}

func (draft *Draft) readContent(m event.Message, limits Limits) (err error) {
	if m.Text != "" && len(m.Parts) > 0 {
		return event.ErrInvalid.Errorf("give either text or parts, not both")
	}
	parts := m.Parts
	if len(parts) == 0 {
		parts = []event.Part{{Type: event.TextPart, Text: m.Text}}
	}
	if draft.Content, err = draft.readParts(parts); err != nil {
		return err
	}
	if attached := attachedBytes(parts); attached > limits.ImageBytes {
		return event.ErrTooLarge.Errorf("the message has %d bytes of images and files; the limit is %d", attached, limits.ImageBytes)
	}
	return checkContent(draft.Content, limits.TextBytes)
}

func checkContent(c event.Content, maxText int) error {
	switch {
	case len(c.Text) > maxText:
		return event.ErrTooLarge.Errorf("the message has %d bytes of text; the limit is %d", len(c.Text), maxText)
	case !utf8.ValidString(c.Text):
		return event.ErrInvalid.Errorf("the message's text is not UTF-8; convert it and send it again")
	case strings.TrimSpace(c.Text) == "" && !slices.ContainsFunc(c.Parts, isAttachment):
		return event.ErrInvalid.Errorf("the message is blank: give it some text, an image or a file")
	}
	return nil
}

// compact returns JSON without its spaces, or nil if it is not JSON or nests too
// deep to be read back from inside an event.
func compact(data json.RawMessage) json.RawMessage {
	var buf bytes.Buffer
	if !utf8.Valid(data) || json.Compact(&buf, data) != nil || nestsTooDeep(data) {
		return nil
	}
	return buf.Bytes()
}

func nestsTooDeep(data json.RawMessage) bool {
	if bytes.Count(data, []byte("{"))+bytes.Count(data, []byte("[")) <= maxNesting {
		return false
	}
	tokens := json.NewDecoder(bytes.NewReader(data))
	tokens.UseNumber()
	for depth := 0; depth <= maxNesting; {
		switch token, err := tokens.Token(); {
		case err != nil:
			return false
		case token == json.Delim('{') || token == json.Delim('['):
			depth++
		case token == json.Delim('}') || token == json.Delim(']'):
			depth--
		}
	}
	return true
}

// prefix returns at most n bytes of text, as valid UTF-8.
func prefix(text string, n int) string {
	if len(text) > n {
		return strings.ToValidUTF8(text[:n], "")
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}
