package event

import (
	"strings"
	"time"
)

// Mode is the policy by which a message is delivered.
type Mode string

// The modes. Requests may spell them in any letter case, and Followup also as
// "queue".
const (
	// Followup gets a turn of its own, after the present one.
	Followup Mode = "followup"
	// Steer reaches the model at the next boundary, and starts a turn if none
	// is open.
	Steer Mode = "steer"
	// Inject reaches the model at the next boundary, and wakes nobody.
	Inject Mode = "inject"
	// Interrupt stops the open turn; the message is then a follow-up.
	Interrupt Mode = "interrupt"
	// Notify is news from a machine. It is delivered like a steer, but closes no
	// gate, and the model gets it as quoted data and never as a user's words.
	Notify Mode = "notify"
	// Aside is a side question. The model answers it at once, with no tools, and neither
	// question nor answer enters history.
	Aside Mode = "aside"
)

// Queue is one half of a session's inbox.
type Queue string

// The queues.
const (
	NextTurn Queue = "next_turn"
	NextStep Queue = "next_step"
)

// PartType tells text from an image or a file.
type PartType string

// The types of part.
const (
	TextPart  PartType = "text"
	ImagePart PartType = "image"
	FilePart  PartType = "file" // a PDF, or UTF-8 text
)

// PDF is the media type of the one kind of file that is not text.
const PDF = "application/pdf"

// Part is a piece of a message.
type Part struct {
	Type PartType `json:"type"`
	Text string   `json:"text,omitempty"`
	// Name is a file's, in one line of at most 255 bytes.
	Name string `json:"name,omitempty"`
	// MediaType is image/png, image/jpeg, image/gif or image/webp for an image. For a file
	// it is [PDF] or a type of text, such as text/plain or application/json.
	MediaType string `json:"media_type,omitempty"`
	// Data is the image or file itself: in a message that is sent, and for a model.
	Data []byte `json:"data,omitempty"`
	// Digest names it in events and receipts: its SHA-256, in hex.
	Digest string `json:"digest,omitempty"`
	// Size is a file's, in bytes, once it is stored.
	Size int `json:"size,omitempty"`
}

// PartOf returns an image or a file, as its media type says.
func PartOf(mediaType string, data []byte, digest string) Part {
	part := Part{Type: FilePart, MediaType: mediaType, Data: data, Digest: digest}
	if strings.HasPrefix(mediaType, "image/") {
		part.Type = ImagePart
	}
	return part
}

// IsMedia reports whether the part is an image or a PDF, which not every model can read.
func (p Part) IsMedia() bool { return p.Type == ImagePart || p.IsPDF() }

// IsPDF reports whether the part is a PDF.
func (p Part) IsPDF() bool { return p.Type == FilePart && p.MediaType == PDF }

// Content is what a stored message says. Text is always all of its text; Parts
// is set as well when there is more to it than one piece of text.
type Content struct {
	Text  string `json:"text"`
	Parts []Part `json:"parts,omitempty"`
}

// ContentOf gives parts their stored form.
func ContentOf(parts []Part) Content {
	var texts []string
	for _, part := range parts {
		if part.Type == TextPart {
			texts = append(texts, part.Text)
		}
	}
	if len(parts) == 1 && len(texts) == 1 {
		parts = nil
	}
	return Content{Text: strings.Join(texts, "\n\n"), Parts: parts}
}

// Message asks a session to accept something that a user says.
type Message struct {
	// ID makes the request safe to repeat. One is made up if it is empty.
	ID string `json:"id,omitempty"`
	// A message has either Text or Parts.
	Text  string `json:"text,omitempty"`
	Parts []Part `json:"parts,omitempty"`
	// Mode is Followup by default, or Steer if the message is urgent or a
	// question is open.
	Mode Mode `json:"mode,omitempty"`
	// Target and Wake, given together, stand in for Mode. NextTurn without
	// Wake is a follow-up that is admitted as held.
	Target Queue `json:"target,omitempty"`
	Wake   *bool `json:"wake,omitempty"`
	// Urgent, on a steer, brings the next boundary forward.
	Urgent bool `json:"urgent,omitempty"`
	// Turn, unless zero, refuses the message if that turn is not open or is
	// stopping.
	Turn   int    `json:"turn,omitempty"`
	Sender string `json:"sender,omitempty"`
	// DeliverAt or Delay, in seconds, schedules the message up to a year ahead. Until
	// then it can be edited or cancelled, and affects nothing. A time in the past means now.
	DeliverAt time.Time `json:"deliver_at,omitzero"`
	Delay     float64   `json:"delay,omitempty"`
	// Debounce makes a follow-up wait until its sender has been quiet for so many
	// seconds, at most 60, and for five times that at most. Neighbours that have it share a turn.
	Debounce float64 `json:"debounce,omitempty"`
	// Create, if false, refuses the message when the session does not exist. A notify
	// never creates one.
	Create *bool `json:"create,omitempty"`
	// Creator is the tenant that the session gets if this request creates it. The server
	// takes it from the caller's token.
	Creator string `json:"-"`
}

// MessageRef names a message of some session.
type MessageRef struct {
	Session string `json:"session"`
	ID      string `json:"id"`
}

// Author is who wrote a message, if no person did.
type Author string

// The authors other than a person.
const (
	// AuthorLead is the model of a session above, steering its subagent.
	AuthorLead Author = "lead"
	// AuthorRuntime is Steerway, telling a subagent that a steer which it has read
	// no longer stands.
	AuthorRuntime Author = "runtime"
)

// Origin says where a message came from. It is empty for one that was simply sent to
// the session itself.
type Origin struct {
	// Original is the steer, sent to a session above, that this message copies or
	// takes back. Such a message follows its original, and cannot be changed itself.
	Original *MessageRef `json:"original,omitempty"`
	Author   Author      `json:"author,omitempty"`
	// Result is set on the notify that tells of a deferred call's end.
	Result *ResultOf `json:"result,omitempty"`
}

// Edit changes a pending message. Nil and empty fields change nothing.
type Edit struct {
	// Text rewords the message. Its images and files stay.
	Text *string `json:"text,omitempty"`
	// Mode moves the message to another queue. Making it a steer or an inject
	// also releases it.
	Mode   Mode  `json:"mode,omitempty"`
	Urgent *bool `json:"urgent,omitempty"`
	// Held holds or releases it. Holding a steer or an inject makes it a held
	// follow-up.
	Held *bool `json:"held,omitempty"`
	// Before moves a follow-up ahead of the one with this ID, or to the end if
	// it points to an empty string.
	Before *string `json:"before,omitempty"`
	// DeliverAt or Delay gives a scheduled message another time. A Delay of 0 means now.
	DeliverAt time.Time `json:"deliver_at,omitzero"`
	Delay     *float64  `json:"delay,omitempty"`
	// Seen, unless zero, is the Seq of the session when the new Text was begun. If somebody has
	// reworded the message since, the edit is refused with ErrEditConflict.
	Seen int64 `json:"seen,omitempty"`
	// Sender is who makes the change. Their own later approvals count the message
	// as seen.
	Sender string `json:"sender,omitempty"`
}

// MessageState is how far a message has come.
type MessageState string

// The states of a message.
const (
	MessagePending    MessageState = "pending"    // in the inbox
	MessageDelivered  MessageState = "delivered"  // in history; its turn is open
	MessageCompleted  MessageState = "completed"  // its turn ended completed
	MessageUnanswered MessageState = "unanswered" // its turn ended any other way
	MessageCancelled  MessageState = "cancelled"  // withdrawn while pending
	MessageRejected   MessageState = "rejected"   // refused by a hook
)

// WaitingOn is what keeps a message pending.
type WaitingOn string

// What a message can wait on.
const (
	OnModel    WaitingOn = "model"    // the model's present reply
	OnTool     WaitingOn = "tool"     // the calls of the present step
	OnQuestion WaitingOn = "question" // a person's answer
	OnTurn     WaitingOn = "turn"     // the open turn, or messages ahead
	OnStop     WaitingOn = "stop"     // the clean-up of a stopped turn
	OnResume   WaitingOn = "resume"   // it is held, or the session is paused
	OnWake     WaitingOn = "wake"     // it is an inject in an idle session
	OnWorker   WaitingOn = "worker"   // it is runnable, and not yet picked up
	OnAgent    WaitingOn = "agent"    // a node that has the session's agent
	OnTime     WaitingOn = "time"     // it is scheduled, or its sender may still be typing
)

// Receipt says where a message is.
type Receipt struct {
	ID      string `json:"id"`
	Session string `json:"session"`
	// Seq is that of the event that accepted the message.
	Seq  int64 `json:"seq"`
	Mode Mode  `json:"mode"`
	Content
	// TextLeftOut, in an abridged inbox, is the size in bytes of a text that it has no room
	// for. Content is then empty, and the message's own receipt has it.
	TextLeftOut int `json:"text_left_out,omitempty"`

	Sender string `json:"sender,omitempty"`
	// Editor is who reworded it, if that is not its sender.
	Editor string       `json:"editor,omitempty"`
	State  MessageState `json:"state"`
	Origin
	// RelayedTo lists the subagents that have read a steer as it is now worded.
	RelayedTo []string `json:"relayed_to,omitempty"`

	// While it is pending:
	Queue     Queue     `json:"queue,omitempty"`
	Held      bool      `json:"held"`
	Urgent    bool      `json:"urgent,omitempty"`
	WaitingOn WaitingOn `json:"waiting_on,omitempty"`
	// DeliverAt is set until a scheduled message falls due.
	DeliverAt time.Time `json:"deliver_at,omitzero"`
	Debounce  float64   `json:"debounce,omitempty"`

	// Once it is delivered; Outcome once that turn has ended.
	Turn    int     `json:"turn,omitempty"`
	Step    int     `json:"step,omitempty"`
	Outcome Outcome `json:"outcome,omitempty"`

	// Redacted says that later requests have a placeholder for it.
	Redacted bool `json:"redacted,omitempty"`

	// Omitted says that the model's host would not take the message, so later requests have
	// a placeholder for its content, for its images and PDFs, or for its PDFs alone.
	Omitted Refused `json:"omitted,omitempty"`

	// Retracted marks a subagent's copy of a steer that was since withdrawn or reworded.
	Retracted bool `json:"retracted,omitempty"`

	// Rewound says that a rewind has taken it out of history.
	Rewound bool `json:"rewound,omitempty"`

	// Imported says that it came with an import or a fork, and so has no turn here.
	Imported bool `json:"imported,omitempty"`

	// Reason is why a hook rejected it, or why a side question went unanswered.
	Reason string `json:"reason,omitempty"`

	// Answer and Usage are those of a side question.
	Answer string `json:"answer,omitempty"`
	Usage  Usage  `json:"usage,omitzero"`

	// Repeat is set on the reply to a send whose message was already there.
	Repeat bool `json:"-"`
}

// Until is how far a message must have come for a wait to end. Every wait also
// ends once the message cannot move without a person: it is held or an idle
// inject, the session is paused, or a question is open.
type Until string

// The ends of a wait.
const (
	UntilDelivered Until = "delivered" // it has left the inbox
	UntilDone      Until = "done"      // its state will not change again
)
