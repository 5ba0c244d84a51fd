package machine_test

import (
	"fmt"
	"strings"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/machine"
)

// line joins the words that say something.
func line(words ...any) string {
	var said []string
	for _, word := range words {
		if text := fmt.Sprint(word); text != "" && text != "[]" {
			said = append(said, text)
		}
	}
	return strings.Join(said, " ")
}

func when(condition bool, format string, args ...any) string {
	if !condition {
		return ""
	}
	return fmt.Sprintf(format, args...)
}

func describe(e logged) string {
	return line(when(e.session != root, "@%s", e.session), e.Body.Type(), describeInbox(e.Body), describeWork(e.Body), describeConversation(e.Body))
}

func describeInbox(body event.Body) string {
	placement := func(p event.Placement) string {
		return line(p.Mode, p.Queue, when(p.Held, "held"), when(p.Urgent, "urgent"), when(!p.DeliverAt.IsZero(), "scheduled"))
	}
	switch b := body.(type) {
	case *event.InboxAccepted:
		return line(b.ID, placement(b.Placement))
	case *event.InboxPlaced:
		return line(b.ID, placement(b.Placement))
	case *event.InboxReworded:
		return line(b.ID, b.Text)
	case *event.InboxDue:
		return line(b.ID, b.Queue)
	case *event.InboxDebounced:
		return line(b.IDs)
	case *event.InboxMoved:
		return line(b.ID, "before", b.Before)
	case *event.InboxHeld:
		return line(b.IDs)
	case *event.InboxReleased:
		return line(b.IDs)
	case *event.InboxCancelled:
		return b.ID
	case *event.InboxRejected:
		return b.ID
	case *event.InboxDelivered:
		if b.Origin != (event.Origin{}) {
			return line(b.ID, when(b.Author != "", "from the %s", b.Author), when(b.Author != event.AuthorRuntime, "as %s", b.Text))
		}
		return line(b.ID, when(b.Text != b.ID, "as %s", b.Text), b.Notices)
	case *event.InboxRelayed:
		return line(b.ID, "read by", b.Copies[len(b.Copies)-1].Session)
	case *event.HistoryRedacted:
		return line(b.ID, when(b.Discarded != nil, "discards %d", len(b.Discarded)))
	}
	return ""
}

func describeWork(body event.Body) string {
	switch b := body.(type) {
	case *event.TurnStarted:
		return line(b.Turn)
	case *event.TurnStopping:
		return line(b.Outcome)
	case *event.TurnEnded:
		return line(b.Turn, b.Outcome)
	case *event.LeaseEnded:
		return line(b.Reason)
	case *event.StepStarted:
		return line(fmt.Sprintf("%d.%d", b.Turn, b.Step), strings.ReplaceAll(b.Notice, "\n", " "))
	case *event.StepReplied:
		var calls []string
		for _, c := range b.Calls {
			calls = append(calls, c.ID)
		}
		return line(b.Text, calls, when(b.Cut != "", "cut by %s", b.Cut), when(b.Begun != nil, "with %d begun", len(b.Begun)))
	case *event.StepFailed:
		return when(!b.RetryAt.IsZero(), "will retry")
	case *event.CompactionFailed:
		return line(b.Reason, when(b.Again, "(again)"))
	case *event.CallStarted:
		return line(b.Call, when(b.Approval != "", "by a standing approval"))
	case *event.CallRequeued:
		return b.Call
	case *event.CallCancelling:
		return b.Call
	case *event.CallDetached:
		return b.Call
	case *event.CallDelegated:
		return line(b.Call, "to", b.Session)
	case *event.CallFinished:
		return line(b.Call, b.Status, when(b.Check, "check"), strings.ReplaceAll(b.Output, "\n", `\n`))
	case *event.BackgroundStarted:
		return b.Call
	case *event.BackgroundStopping:
		return b.Call
	case *event.BackgroundEnded:
		return line(b.Call, b.Status, when(b.Check, "check"), b.Output)
	case *event.DeferralOpened:
		return b.ID
	case *event.DeferralResolved:
		return line(b.Call, b.Status, when(b.Check, "check"), when(b.Late, "late"))
	case *event.SubagentPause:
		return line(b.Session, b.Paused)
	case *event.FileKnown:
		return line(b.Path, b.Digest, when(b.Whole, "whole"), b.Ranges)
	case *event.QuestionOpened:
		return line(b.Kind, "for", b.Call)
	case *event.QuestionClosed:
		return line(b.Resolution, when(b.Skipped, "skipped"))
	}
	return ""
}

func describeConversation(body event.Body) string {
	switch b := body.(type) {
	case *event.RewindRequested:
		return line(b.ID, "before", b.Before)
	case *event.HistoryRewound:
		return line(b.ID, b.Messages, when(b.Discarded != nil, "discards %d", len(b.Discarded)))
	case *event.HistoryImported:
		return strings.TrimSpace(describeHistory([]event.Entry{b.Entry}))
	case *event.HistoryOmitted:
		return line(b.Message, b.Call)
	case *event.AsideAsked:
		return b.ID
	case *event.AsideEnded:
		return line(b.ID, b.State, b.Answer, b.Reason)
	case *event.EffectProposed:
		return b.Call.ID
	case *event.TurnOutput:
		return string(b.Output)
	}
	return ""
}

func describeReceipt(r event.Receipt) string {
	return line(r.ID, r.State, when(r.WaitingOn != "", "on %s", r.WaitingOn), when(r.Turn != 0, "in %d.%d", r.Turn, r.Step), when(r.RelayedTo != nil, "relayed to %v", r.RelayedTo), when(r.Rewound, "rewound"), when(r.Repeat, "(repeat)"))
}

func describeBoundary(b machine.Boundary) string {
	var judge []string
	for _, c := range b.Judge {
		judge = append(judge, c.Text)
	}
	return line(when(b.Parked, "parked"), when(b.Compact != nil, "compact"), when(b.Rewind != nil, "rewind"), when(!b.RetryAt.IsZero(), "ask again later"), when(judge != nil, "judge"), judge, when(b.Reply != nil, "step %d has its reply", b.Step), when(b.Effects != nil, "and the effects %v", b.Effects))
}

func describeStart(s machine.Started) string {
	var answers []string
	for _, a := range s.Answers {
		answers = append(answers, a.Text+string(a.Values))
	}
	if s.Result != nil {
		return line("do not run:", s.Result.Status)
	}
	return line(when(s.Run, "run with key %s", strings.TrimLeft(s.Key, "0")), answers, when(s.Steered, "steered"), when(s.Parked, "parked"))
}

func describeHistory(entries []event.Entry) string {
	var out strings.Builder
	for _, e := range entries {
		fmt.Fprintln(&out, line(e.Role+":", e.Call, strings.ReplaceAll(e.Text, "\n", " "), when(len(e.Calls) > 0, "(%d calls)", len(e.Calls))))
	}
	return out.String()
}
