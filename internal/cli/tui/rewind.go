package tui

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/steerway/steerway/client"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/cli/render"
	"github.com/steerway/steerway/internal/view"
)

// rewindPlan is a rewind that waits for the person to read its dry run and agree.
type rewindPlan struct {
	before delivered
	// resends says that the text in the model's rewording editor runs next.
	resends bool
	files   bool
	// report is nil until the dry run has come.
	report *event.RewindReport
}

func (m *model) openRewind() tea.Cmd {
	return m.choose(choice{
		key: "enter", verb: "see what that would undo", declined: "Nothing was rewound.",
		question: func(d delivered) string { return "Go back to just before " + d.String() + "?" },
		confirm:  func(d delivered) tea.Cmd { return m.dryRun(rewindPlan{before: d, files: true}) },
	})
}

func (m *model) openResend() tea.Cmd {
	return m.choose(choice{
		key: "enter", verb: "edit", declined: "Nothing was edited.",
		question: func(d delivered) string { return "Edit " + d.String() + ", and go on from there?" },
		confirm: func(d delivered) tea.Cmd {
			m.rewind = &rewindPlan{before: d, resends: true, files: true}
			m.beginEdit(onResending, d.Text)
			return nil
		},
	})
}

func (m *model) pressInResending(key tea.KeyPressMsg) tea.Cmd {
	switch key.String() {
	case "esc":
		m.focus = onComposer
		return nil
	case "enter":
		if strings.TrimSpace(m.rewording.text()) == "" && len(m.rewind.before.Parts) == 0 {
			m.notice = "To go back without a message, press esc and use /rewind."
			return nil
		}
		return m.dryRun(*m.rewind)
	}
	return m.rewording.press(key)
}

// dryRun prints what a rewind would do. Until that is on the screen, no key can confirm it.
func (m *model) dryRun(plan rewindPlan) tea.Cmd {
	plan.report = nil
	m.focus, m.rewind = onRewind, &plan
	var report event.RewindReport
	return m.request(func(ctx context.Context, s *client.Session) (err error) {
		report, err = s.Rewind(ctx, event.Rewind{Before: plan.before.ID, Files: plan.files, DryRun: true})
		return err
	}, func(err error) {
		switch {
		case m.focus != onRewind || m.rewind != &plan:
		case err != nil:
			m.leaveRewind()
			m.notice = err.Error()
		default:
			plan.report = &report
			report.Held = m.thread.names(report.Held)
			m.page.gap()
			m.page.add(paragraphs(questionBar, bold, "A rewind to just before "+plan.before.excerpt+" would do this:", m.page.width)...)
			m.page.add(paragraphs(questionBar, plain, render.RewindPreview(report), m.page.width)...)
		}
	})
}

func (m *model) leaveRewind() {
	if m.focus = onComposer; m.rewind.resends {
		m.focus = onResending
	}
}

func (m *model) rewindPrompt() (label, keys string) {
	plan := m.rewind
	if plan.report == nil {
		return "Working out what a rewind would undo…", "esc back"
	}
	label, keys = "Rewind", "y rewind"
	if n := len(plan.report.Restored); n > 0 {
		label, keys = label+", and restore "+view.Count(n, "file"), keys+" · f leave the files as they are"
	} else if !plan.files {
		label, keys = label+", and leave the files as they are", keys+" · f restore the files"
	}
	if label += "?"; plan.resends {
		label += " Your edited message then runs."
	}
	// A reply that is streaming pushes the dry run up the screen, so its warnings are repeated here.
	if len(plan.report.Stands)+len(plan.report.Conflicts) > 0 {
		label += " Not everything can be undone: see the list above."
	}
	if m.turnIsOpen() {
		label += "\nThe open turn is stopped first. What it does until then is not in the dry run."
	}
	return label, keys + " · esc back"
}

func (m *model) pressInRewind(key tea.KeyPressMsg) tea.Cmd {
	switch plan, name := *m.rewind, strings.ToLower(key.String()); {
	case name == "esc", name == "n":
		m.leaveRewind()
	case plan.report == nil:
	case name == "f":
		plan.files = !plan.files
		return m.dryRun(plan)
	case name == "y":
		return m.carryOut(plan)
	}
	return nil
}

// carryOut asks for the rewind. Its report is drawn from the view, as for anyone's rewind.
func (m *model) carryOut(plan rewindPlan) tea.Cmd {
	var edited draft
	if m.focus = onComposer; plan.resends {
		edited.text = m.endEdit()
	}
	return m.prepare(func(ctx context.Context, s *client.Session) error {
		rewind := event.Rewind{ID: newID("w-"), Before: plan.before.ID, Files: plan.files}
		if plan.resends {
			parts, err := attachmentsOf(ctx, s, plan.before.Content)
			if err != nil {
				return err
			}
			edited.attachments = parts
			rewind.Message = new(withParts(event.Message{Text: edited.text}, parts))
		}
		_, err := s.Rewind(ctx, rewind)
		return err
	}, func(err error) {
		if err != nil && plan.resends {
			what := "The rewind was not confirmed"
			if len(edited.attachments) == 0 && slices.ContainsFunc(plan.before.Parts, func(p event.Part) bool { return p.Type != event.TextPart }) {
				what += ", the message's files must be attached again"
			}
			m.giveBack(edited, what, err)
		} else if err != nil {
			m.notice = err.Error()
		}
	})
}

// attachmentsOf reads a stored message's images and files, to send them again.
func attachmentsOf(ctx context.Context, s *client.Session, content event.Content) (parts []event.Part, _ error) {
	for _, part := range content.Parts {
		if part.Type == event.TextPart {
			continue
		}
		blob, err := s.Image(ctx, part.Digest) // it returns a message's files too
		if err != nil {
			return nil, err
		}
		parts = append(parts, event.Part{Type: part.Type, Name: part.Name, MediaType: part.MediaType, Data: blob.Data})
	}
	return parts, nil
}

// showRewind prints a rule, since the rows that a rewind takes back stay in the scrollback.
func (t *thread) showRewind(r *event.RewindView) {
	t.inCalls = false
	t.page.gap()
	t.page.note(bold, "↶ Rewound to just before "+t.names([]string{r.Before})[0]+". The model no longer sees that message, or anything from there to here.")
	if effects := render.RewindEffects(r.Restored, r.Conflicts, r.Stands); len(effects) > 0 {
		t.page.add(paragraphs("  ", plain, strings.Join(effects, "\n"), t.page.width)...)
	}
}

// diff prints all that the file tools changed in a turn, or else in the latest.
func (m *model) diff(text string) (tea.Cmd, error) {
	turn, err := m.info.Turn, error(nil)
	if text != "" {
		turn, err = strconv.Atoi(text)
	}
	if err != nil {
		return nil, errors.New("/diff takes the number of a turn, or nothing for the latest")
	} else if m.info.Turn == 0 {
		return nil, errors.New("this session has had no turn yet")
	}
	var changes event.TurnChanges
	return m.request(func(ctx context.Context, s *client.Session) (err error) {
		changes, err = s.Diff(ctx, turn)
		return err
	}, func(err error) {
		if err != nil {
			m.notice = err.Error()
			return
		}
		m.page.gap()
		m.page.note(faint, fmt.Sprintf("The file tools changed %s in turn %d. What commands changed is not shown.", view.Count(len(changes.Files), "file"), turn))
		for _, file := range changes.Files {
			m.page.add(paragraphs("  ", bold, render.Change(file), m.page.width)...)
			// The terminal wraps these rows, which keeps their signs and spaces right in a copy.
			for _, line := range render.WholeDiff(file) {
				m.page.add(diffStyle(line).Render(inert(line)))
			}
		}
	}), nil
}
