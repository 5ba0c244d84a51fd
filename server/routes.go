package server

import (
	"math"
	"reflect"
	"slices"

	"github.com/steerway/steerway/event"
)

// route is all that is known of one operation. Dispatch and the OpenAPI
// document are both made from it.
type route struct {
	method, path string
	name, about  string
	// public routes need no token, and anyToken routes no scope.
	public, anyToken bool
	// scopes each open the route. With none, only the server's own token does.
	scopes []event.Scope
	// isStop marks the route that must work while the database does not.
	isStop bool
	// priority marks the routes that let a turn go on or end. They have a memory budget of their
	// own, since other requests may hold their room until that turn ends.
	priority bool
	// proviso describes what the handler asks for beyond scopes.
	proviso string
	query   []param
	headers []param
	action  action
	// replies holds, by status, a value of the body's type, a media, an eventStream, or nil.
	replies map[int]any
	// refusals are those beyond what any request can meet.
	refusals []event.Code
}

type action struct {
	// body is nil if the route takes none.
	body reflect.Type
	// needsBody says that an empty one is refused.
	needsBody bool
	run       func(*exchange) error
}

// media is a reply that is not one of the API's JSON objects.
type media struct {
	types []string
	about string
}

// eventStream is a reply of server-sent events, whose data has the named schema.
type eventStream struct{ schema, about string }

// withBody makes the action of a route whose body is an In, or of one without a
// body if that is struct{}.
func withBody[In any](serve func(*exchange, In) error) action {
	a := action{run: func(x *exchange) error {
		var in In
		if err := x.readBody(&in); err != nil {
			return err
		}
		// A body may take a minute to arrive, and the token may be revoked meanwhile.
		if err := x.checkRevoked(); err != nil {
			return err
		}
		return serve(x, in)
	}}
	if body := reflect.TypeFor[In](); body.NumField() > 0 {
		a.body = body
	}
	return a
}

func needingBody[In any](serve func(*exchange, In) error) action {
	a := withBody(serve)
	a.needsBody = true
	return a
}

// withoutBody refuses every field, rather than ignore what a client meant.
func withoutBody(serve func(*exchange) error) action {
	return withBody(func(x *exchange, _ struct{}) error { return serve(x) })
}

// maxSeq is the largest whole number that every JSON reader holds exactly.
const maxSeq = 1<<53 - 1

var (
	lastEventID = param{name: "Last-Event-ID", about: "As after, and wins over it.", max: maxSeq}
	lastCursor  = param{name: lastEventID.name, about: lastEventID.about}
)

// tooManyStreams is the refusal of every route that waits.
var tooManyStreams = []event.Code{event.ErrTooManyStreams}

func routes() []route {
	return slices.Concat(sessionRoutes(), rewindRoutes(), fleetRoutes(), workerRoutes(), chatRoutes(), a2aRoutes(), aiSDKRoutes(), aguiRoutes())
}

func sessionRoutes() []route {
	const s = "/v1/sessions/{session}"
	session, receipt := map[int]any{200: event.Session{}}, map[int]any{200: event.Receipt{}}
	admission := []event.Code{event.ErrIDConflict, event.ErrTurnMismatch, event.ErrSessionClosed, event.ErrInboxFull}
	readers, senders, controllers := []event.Scope{event.ScopeRead}, []event.Scope{event.ScopeSend}, []event.Scope{event.ScopeControl}
	editors, resolvers := []event.Scope{event.ScopeSend, event.ScopeNotify, event.ScopeControl}, []event.Scope{event.ScopeAnswer, event.ScopeApprove}
	stoppers := []event.Scope{event.ScopeControl, event.ScopeStop}
	return []route{{
		method: "GET", path: "/healthz", name: "getHealth", about: "Say that the server is up",
		public: true, action: action{run: getHealth}, replies: map[int]any{200: health{}},
	}, {
		method: "GET", path: "/openapi.json", name: "getOpenAPI", about: "Describe the API",
		public: true, action: action{run: getDocument},
		replies: map[int]any{200: media{[]string{"application/json"}, "This document."}},
	}, {
		method: "POST", path: "/v1/tokens", name: "createToken", about: "Make a token with a name, a prefix and scopes",
		action: needingBody(createToken), replies: map[int]any{201: event.Token{}},
	}, {
		method: "POST", path: "/v1/tokens/revoke", name: "revokeTokens", about: "End every token with a name that has been made so far",
		action: needingBody(revokeTokens), replies: map[int]any{204: nil},
	}, {
		method: "GET", path: "/v1/tokens/self", name: "getGrant", about: "Say what the caller may do",
		anyToken: true, action: withoutBody(getGrant), replies: map[int]any{200: event.Grant{}},
	}, {
		method: "GET", path: "/v1/agents", name: "listAgents", about: "List this server's agents, the default first",
		action: withoutBody(listAgents), replies: map[int]any{200: event.Agents{}},
	}, {
		method: "GET", path: "/v1/sessions", name: "listSessions", about: "List root sessions",
		scopes: readers,
		query: []param{
			{name: "order", about: "id, the default; or recent, for the latest change first."},
			{name: "status", about: "Only those that are idle, running, waiting, stopping or paused."},
			{name: "prefix", about: "Only those whose id begins with this."},
			{name: "attention", about: "With true, only those with an open question, held messages, a failed last turn or a paused subagent.", isFlag: true},
			{name: "q", about: "Only those that have each of these words in their title or id, in any letter case. At most 512 bytes."},
			{name: "after", about: "The next of the page before."},
			{name: "limit", about: "Sessions on a page.", min: 1, max: 1000, byDefault: 100},
		},
		action: withoutBody(listSessions), replies: map[int]any{200: event.SessionPage{}},
	}, {
		method: "PUT", path: s, name: "configureSession", about: "Create a session (201), or merge settings into it (200)",
		scopes: senders, proviso: "Only the server's own token sets anything but title. A token with send and work may give history if the server's first agent is external.",
		action: withBody(configure), replies: map[int]any{200: event.Session{}, 201: event.Session{}}, refusals: []event.Code{event.ErrIDConflict},
	}, {
		method: "GET", path: s, name: "getSession", about: "Read a session, with its inbox and open questions",
		scopes: readers,
		query:  []param{{name: "inbox_text", about: "At most so many bytes of pending text. A message that does not fit has text_left_out.", max: math.MaxInt32, byDefault: math.MaxInt32}},
		action: withoutBody(getSession), replies: session,
	}, {
		method: "DELETE", path: s, name: "deleteSession", about: "Stop a session, and erase it and its subagents",
		scopes: controllers,
		action: withoutBody(deleteSession), replies: map[int]any{204: nil},
	}, {
		method: "POST", path: s + "/messages", name: "sendMessage", about: "Send a message (202), or repeat one under its id (200)",
		scopes: []event.Scope{event.ScopeSend, event.ScopeNotify}, proviso: "The mode notify needs notify, and any other send. The mode interrupt also needs control.",
		action: needingBody(send), replies: map[int]any{200: event.Receipt{}, 202: event.Receipt{}}, refusals: admission,
	}, {
		method: "GET", path: s + "/messages/{id}", name: "getReceipt", about: "Say where a message is",
		scopes: []event.Scope{event.ScopeRead, event.ScopeSend, event.ScopeNotify}, proviso: "With send or notify, only its own messages.",
		query: []param{
			{name: "wait", about: "Wait until it is delivered, or done, or needs a person. The reply's " + waitHeader + " header is then reached, or else timeout."},
			{name: "timeout", about: "Seconds to wait at most.", min: 1, max: 300, byDefault: 30},
		},
		action: withoutBody(getReceipt), replies: receipt, refusals: tooManyStreams,
	}, {
		method: "PATCH", path: s + "/messages/{id}", name: "editMessage", about: "Change a pending message",
		scopes: editors, proviso: "With send or notify, only its own messages. Rewording a notify needs notify.",
		action: withBody(edit), replies: receipt, refusals: []event.Code{event.ErrNotPending, event.ErrEditConflict, event.ErrInboxFull},
	}, {
		method: "DELETE", path: s + "/messages/{id}", name: "cancelMessage", about: "Withdraw a pending message",
		scopes: editors, proviso: "With send or notify, only its own messages.",
		action: withoutBody(cancelMessage), replies: receipt, refusals: []event.Code{event.ErrNotPending},
	}, {
		method: "POST", path: s + "/messages/{id}/redact", name: "redactMessage", about: "Put a placeholder for a delivered message in later requests",
		scopes: controllers,
		action: withoutBody(redact), replies: receipt,
	}, {
		method: "POST", path: s + "/results", name: "completeCall", about: "Give a deferred call its result (202), or repeat that (200)",
		scopes: []event.Scope{event.ScopeNotify},
		action: needingBody(completeCall), replies: map[int]any{200: event.Receipt{}, 202: event.Receipt{}},
		refusals: []event.Code{event.ErrAlreadyAnswered, event.ErrSessionClosed, event.ErrInboxFull},
	}, {
		method: "POST", path: s + "/retry", name: "retry", about: "Open a turn on history as it stands, after one that failed or reached a limit",
		scopes: senders,
		action: withBody(retry), replies: map[int]any{202: event.Session{}}, refusals: []event.Code{event.ErrNothingToRetry, event.ErrSessionClosed},
	}, {
		method: "POST", path: s + "/compact", name: "compact", about: "Have the oldest part of history summarised, at the next boundary or at once when idle",
		scopes: controllers,
		action: withoutBody(compact), replies: map[int]any{202: event.Session{}}, refusals: []event.Code{event.ErrSessionClosed},
	}, {
		method: "POST", path: s + "/interrupt", name: "interrupt", about: "Stop the open turn, hold what is pending, and report",
		scopes: stoppers, proviso: "Clear needs control, and a message needs control and send.", isStop: true, priority: true,
		action: withBody(interrupt), replies: map[int]any{200: event.Report{}}, refusals: admission,
	}, {
		method: "POST", path: s + "/pause", name: "pause", about: "Open no further step until resume",
		scopes: stoppers,
		action: withoutBody(pause), replies: session,
	}, {
		method: "POST", path: s + "/resume", name: "resume", about: "Lift a pause and release held messages",
		scopes: stoppers,
		action: withoutBody(resume), replies: session,
	}, {
		method: "POST", path: s + "/questions/{id}/answer", name: "answerQuestion", about: "Answer a question",
		scopes: resolvers, proviso: "An approval needs approve; a question or a form, answer. Without read, seen is ignored.", priority: true,
		action: needingBody(answer), replies: session,
		refusals: []event.Code{event.ErrInvalidAnswer, event.ErrAlreadyAnswered, event.ErrQuestionClosed},
	}, {
		method: "POST", path: s + "/questions/{id}/dismiss", name: "dismissQuestion", about: "Close a question unanswered, which denies an approval",
		scopes: resolvers, proviso: "An approval needs approve; a question or a form, answer.",
		action: withBody(dismiss), replies: session, refusals: []event.Code{event.ErrAlreadyAnswered, event.ErrQuestionClosed},
	}, {
		method: "DELETE", path: s + "/approvals", name: "clearApprovals", about: "End every standing approval of the session",
		scopes: controllers,
		action: withoutBody(clearApprovals), replies: session,
	}, {
		method: "DELETE", path: s + "/approvals/{id}", name: "clearApproval", about: "End one standing approval",
		scopes: controllers,
		action: withoutBody(clearApproval), replies: session,
	}, {
		method: "POST", path: s + "/calls/{id}/cancel", name: "cancelCall", about: "Stop one call or its background work, or give up on a deferred one; the turn carries on",
		scopes: stoppers,
		action: withoutBody(cancelCall), replies: session, refusals: []event.Code{event.ErrNotRunning},
	}, {
		method: "POST", path: s + "/delegations/{id}/cancel", name: "cancelDelegation", about: "Stop one subagent; the turn carries on",
		scopes: stoppers,
		action: withoutBody(cancelCall), replies: session, refusals: []event.Code{event.ErrNotRunning},
	}, {
		method: "GET", path: s + "/turns/{n}", name: "getTurn", about: "Read a turn, open or ended",
		scopes: readers,
		action: withoutBody(getTurn), replies: map[int]any{200: event.Turn{}},
	}, {
		method: "GET", path: s + "/transcript", name: "getTranscript", about: "Read the conversation, latest page first",
		scopes: readers,
		query: []param{
			{name: "before", about: "The next of the page that was read last.", max: maxSeq},
			{name: "limit", about: "Entries on a page.", min: 1, max: 1000, byDefault: 200},
		},
		action: withoutBody(getTranscript), replies: map[int]any{200: event.Transcript{}},
	}, {
		method: "GET", path: s + "/blobs/{digest}", name: "getBlob", about: "Read an image or a file of a message",
		scopes:  readers,
		action:  withoutBody(getBlob),
		replies: map[int]any{200: media{[]string{"image/png", "image/jpeg", "image/gif", "image/webp", event.PDF, "text/plain"}, "The image or the file as it was sent. Any file of text is text/plain."}},
	}, {
		method: "GET", path: s + "/files/{digest}", name: "getFile", about: "Read a file as it was before or after a change",
		scopes:  []event.Scope{event.ScopeInspect},
		action:  withoutBody(getFile),
		replies: map[int]any{200: media{[]string{"application/octet-stream"}, "The content that a file.saved event names."}},
	}, {
		method: "GET", path: s + "/view", name: "followView", about: "Replay what a person sees of the session, then follow it",
		scopes: readers,
		query: []param{
			{name: "after", about: "The cursor of the last frame already seen, or the seq of an event."},
			{name: "last", about: "Without after, begin this many events before the present.", max: maxSeq},
			{name: "until", about: "End once the event with this seq is covered.", max: maxSeq},
		},
		headers: []param{lastCursor},
		action:  withoutBody(followView), refusals: tooManyStreams,
		replies: map[int]any{200: eventStream{"Frame",
			`Server-sent events. The data of each unnamed frame is a Frame, and its id is the cursor. A last frame named "problem" holds a Problem.`}},
	}, {
		method: "GET", path: s + "/events", name: "followEvents", about: "Replay the session's events, then follow them",
		scopes:  readers,
		query:   []param{{name: "after", about: "The seq of the last event already seen.", max: maxSeq}},
		headers: []param{lastEventID},
		action:  withoutBody(followEvents), refusals: tooManyStreams,
		replies: map[int]any{200: eventStream{"Event",
			`Server-sent events. The data of each unnamed frame is an Event, and its id is the seq; a delta has neither. A last frame named "problem" holds a Problem.`}},
	}}
}
