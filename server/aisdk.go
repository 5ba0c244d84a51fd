package server

import (
	"context"
	"net/http"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/plainjson"
	"github.com/steerway/steerway/internal/protocol"
	"github.com/steerway/steerway/internal/protocol/aisdk"
)

func aiSDKRoutes() []route {
	readers := []event.Scope{event.ScopeRead}
	chunks := media{[]string{"text/event-stream"}, "One reply, as a UI message stream of the AI SDK."}
	return []route{{
		method: "POST", path: "/ai-sdk", name: "postAISDKChat", about: "Take what the AI SDK's chat posts, and stream the reply",
		scopes: readers, proviso: "A message, an edit or a regeneration also needs send, an approval approve, and any other answer answer.",
		action: action{run: postAISDKChat}, replies: map[int]any{200: chunks},
		refusals: []event.Code{
			event.ErrIDConflict, event.ErrSessionClosed, event.ErrInboxFull, event.ErrNotPending, event.ErrInvalidAnswer, event.ErrTooManyStreams,
		},
	}, {
		method: "GET", path: "/ai-sdk/{session}/stream", name: "resumeAISDKChat", about: "Stream the open reply from its start (200), unless there is none (204)",
		scopes: readers,
		action: withoutBody(resumeAISDKChat), replies: map[int]any{200: chunks, 204: nil}, refusals: tooManyStreams,
	}, {
		method: "GET", path: "/ai-sdk/{session}/messages", name: "getAISDKMessages", about: "Read the conversation as the AI SDK's messages",
		scopes: readers,
		action: withoutBody(getAISDKMessages), refusals: tooManyStreams,
		replies: map[int]any{200: media{[]string{"application/json"}, "An object whose field messages is a list of UIMessage."}},
	}}
}

func (x *exchange) aiSDKChat() aisdk.Chat {
	return aisdk.Chat{Page: protocol.Page{Session: x.session, Caller: x.caller.Caller}}
}

func postAISDKChat(x *exchange) error {
	body, err := x.readText()
	if err != nil {
		return err
	}
	if err := x.checkRevoked(); err != nil {
		return err
	}
	req, err := aisdk.ReadRequest(body)
	if err != nil {
		return err
	}
	if err := x.reach(x.server.rt.Session(req.ID)); err != nil {
		return err
	}
	if err := x.countStream(); err != nil {
		return err
	}
	reply, err := x.aiSDKChat().Post(x.ctx, req)
	if err != nil {
		return err
	}
	return x.streamAISDK(reply)
}

func resumeAISDKChat(x *exchange) error {
	var reply aisdk.Reply
	var isOpen bool
	err := x.openStream(func() (err error) {
		reply, isOpen, err = x.aiSDKChat().OpenReply(x.ctx)
		return err
	})
	switch {
	case err != nil:
		return err
	case isOpen:
		return x.streamAISDK(reply)
	}
	x.begin(http.StatusNoContent)
	return nil
}

func getAISDKMessages(x *exchange) error {
	var history aisdk.History
	err := x.openStream(func() (err error) {
		history, err = x.aiSDKChat().History(x.ctx)
		return err
	})
	if err != nil {
		return err
	}
	body, err := plainjson.Text(history) // it is made from what the caller may see
	if err == nil {
		x.send(http.StatusOK, "application/json", []byte(body))
	}
	return err
}

func (x *exchange) streamAISDK(reply aisdk.Reply) error {
	x.w.Header().Set("X-Vercel-AI-UI-Message-Stream", "v1")
	var isCut bool
	err := x.stream(func(s *stream) error {
		emit := func(c aisdk.Chunk) {
			if s.frame("", c) != nil {
				s.end()
			}
		}
		if err := x.aiSDKChat().Stream(s.ctx, reply, emit); err != nil && s.ctx.Err() == nil {
			emit(aisdk.Failure(x.problemOf(err).Detail))
		}
		s.send([]byte("data: [DONE]\n\n"))
		isCut = s.ctx.Err() != nil
		return nil
	})
	if isCut && x.ctx.Err() == nil {
		// The SDK takes a stream that just ends for a whole reply.
		text, _ := plainjson.Text(aisdk.Failure("The server closed the connection before the reply ended. The turn goes on: resume the stream."))
		(&stream{x: x, ctx: context.WithoutCancel(x.ctx), end: func() {}}).send([]byte("\n\ndata: " + text + "\n\n"))
	}
	return err
}
