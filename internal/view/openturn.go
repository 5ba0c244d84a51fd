package view

import "github.com/steerway/steerway/event"

// IsTurnOpen reports whether a session has an open turn.
func IsTurnOpen(s event.Session) bool {
	if s.Status != event.Paused {
		return s.Status != event.Idle && s.Turn > 0
	}
	// A paused session may have one or not. An ended turn has an outcome, unless a rewind has cleared it.
	isRewound := s.Rewinding || len(s.Rewound) > 0 && s.Rewound[len(s.Rewound)-1].To > s.TurnSeq
	return s.Turn > 0 && s.Outcome == "" && !isRewound
}
