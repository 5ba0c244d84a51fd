package acp

import (
	"context"
	"errors"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/steerway/steerway/client"
	"github.com/steerway/steerway/event"
)

const (
	steeringMethod = "_session/steering"
	promptRequired = "promptRequired"
)

type steeringRequest struct {
	SessionID sdk.SessionId
	Prompt    []sdk.ContentBlock
	Meta      struct {
		Steering struct{ IdleBehavior string }
	} `json:"_meta"`
}

type steeringResponse struct {
	Outcome string `json:"outcome"`
	Reason  string `json:"reason,omitempty"`
}

func (a *agent) steer(_ *call, p steeringRequest) (any, error) {
	s, err := a.session(p.SessionID)
	if err != nil {
		return nil, err
	}
	whenIdle := p.Meta.Steering.IdleBehavior
	if whenIdle != "" && !strings.EqualFold(whenIdle, promptRequired) {
		return nil, event.ErrInvalid.Errorf("%.40q is not an idleBehavior: use %s, or leave it out to start a turn", whenIdle, promptRequired)
	}
	m := event.Message{ID: newID("m-"), Mode: event.Steer}
	if m.Parts, err = partsOf(p.Prompt); err != nil {
		return nil, err
	}
	switch joined, err := s.steerOpenTurn(m); {
	case err != nil:
		return nil, err
	case joined:
		return steeringResponse{Outcome: "injected"}, nil
	case whenIdle != "":
		return steeringResponse{Outcome: promptRequired, Reason: "noRunningTurn"}, nil
	}
	return steeringResponse{Outcome: "startedNewTurn"}, s.deliver(m)
}

// steerOpenTurn stores nothing unless a turn is open to read it. Naming the turn
// leaves that check to the commit.
func (s *session) steerOpenTurn(m event.Message) (joined bool, err error) {
	for {
		var info event.Session
		err := s.use(func(ctx context.Context, remote *client.Session) (err error) {
			info, err = remote.Info(ctx)
			return err
		})
		if err != nil || info.Status == event.Idle || info.Turn == m.Turn {
			return false, err
		}
		m.Turn = info.Turn
		if err := s.deliver(m); !errors.Is(err, event.ErrTurnMismatch) {
			return err == nil, err
		}
	}
}
