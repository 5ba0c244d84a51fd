package event

import "time"

// Scope is a right that a token carries. Requests may spell it in any letter
// case.
type Scope string

// The scopes.
const (
	// ScopeRead shows the conversation, and of calls only tool and status.
	ScopeRead Scope = "read"
	// ScopeInspect is ScopeRead with nothing left out.
	ScopeInspect Scope = "inspect"
	// ScopeSend creates sessions, sends, and reads and edits its own messages.
	ScopeSend Scope = "send"
	// ScopeControl stops, pauses, resumes, cancels, compacts, redacts and
	// deletes, and edits any message.
	ScopeControl Scope = "control"
	// ScopeStop is the part of ScopeControl that loses nothing: it stops, without a
	// message or Clear, and it pauses, resumes and cancels calls.
	ScopeStop Scope = "stop"
	// ScopeAnswer shows in full, and resolves, questions and forms.
	ScopeAnswer Scope = "answer"
	// ScopeApprove shows in full, and resolves, approvals.
	ScopeApprove Scope = "approve"
	// ScopeNotify sends notifies and the results of deferred calls, to sessions that exist.
	ScopeNotify Scope = "notify"
	// ScopeWork is for workers that run turns.
	ScopeWork Scope = "work"
)

// Grant is what a caller may do.
type Grant struct {
	// Name is the sender of what it sends and answers. Only the server's own
	// token has none.
	Name string `json:"name"`
	// Prefix begins the id of every session that it reaches. An empty one
	// reaches all.
	Prefix string  `json:"prefix"`
	Scopes []Scope `json:"scopes"`
	// Tenant names whom its sessions and streams count against. It is the Prefix if empty.
	Tenant string `json:"tenant,omitempty"`
	// Expires, unless zero, is when it ends, with its streams and long-polls.
	Expires time.Time `json:"expires,omitzero"`
}

// TokenRequest asks for a token that carries a [Grant].
type TokenRequest struct {
	// Name is one line of 1 to 128 bytes.
	Name string `json:"name"`
	// Prefix has at most 128 letters, digits and "._:@-".
	Prefix string  `json:"prefix,omitempty"`
	Scopes []Scope `json:"scopes"`
	// Tenant is one line of at most 128 bytes, and is the Prefix if empty.
	Tenant string `json:"tenant,omitempty"`
	// TTL is the token's life in seconds: a day if nil, and at most 365 days.
	TTL *int `json:"ttl,omitempty"`
}

// Token is a bearer token that was made from the server's own.
type Token struct {
	Token   string    `json:"token"`
	Expires time.Time `json:"expires"`
}

// Revocation asks to end every token with a name that has been made so far.
type Revocation struct {
	Name string `json:"name"`
	// Prefix, unless empty, spares the tokens whose own prefix does not begin with it.
	Prefix string `json:"prefix,omitempty"`
}
