package tui

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/steerway/steerway/client"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/cli/render"
	"github.com/steerway/steerway/internal/view"
)

// item is a running call or a pending message. The selection is an item and not
// a position, so a list that changes cannot put another one under a key.
type item struct {
	id     string
	isCall bool
	// session is set for a deferred call, which may be a subagent's.
	session string
}

func (m *model) items() (items []item) {
	for _, r := range m.thread.running {
		items = append(items, item{id: r.ID, isCall: true})
	}
	for _, work := range m.background() {
		items = append(items, item{id: work.ID, isCall: true})
	}
	for _, call := range m.info.Deferred {
		items = append(items, item{call.ID, true, call.Session})
	}
	for _, r := range m.info.Inbox {
		// Only what a person sent to this session is theirs to change.
		if view.From(r) == "" {
			items = append(items, item{id: r.ID})
		}
	}
	return items
}

// background returns the background work whose call has its result, and so has no other row.
func (m *model) background() []event.BackgroundCall {
	return slices.DeleteFunc(slices.Clone(m.info.Background), func(work event.BackgroundCall) bool {
		return m.thread.runningIndex(work.ID) >= 0
	})
}

func (m *model) openList() tea.Cmd {
	if items := m.items(); len(items) > 0 {
		m.focus, m.selected = onList, items[len(items)-1]
	} else {
		m.notice = "No message is pending that you can change, and no call is running."
	}
	return nil
}

func (m *model) pressInList(key tea.KeyPressMsg) tea.Cmd {
	items, id := m.items(), m.selected.id
	at := slices.Index(items, m.selected)
	switch key.String() {
	case "esc", "ctrl+l":
		m.focus = onComposer
	case "up":
		if len(items) > 0 {
			m.selected = items[max(at-1, 0)]
		}
	case "down":
		if at+1 < len(items) {
			m.selected = items[at+1]
		} else {
			m.focus = onComposer
		}
	case "x":
		m.focus = onComposer
		if m.selected.isCall {
			return m.requestNow(cmp.Or(m.selected.session, m.info.ID), func(ctx context.Context, s *client.Session) error { return s.CancelCall(ctx, id) }, nil)
		}
		return m.request(func(ctx context.Context, s *client.Session) error {
			_, err := s.Cancel(ctx, id)
			return err
		}, func(err error) { m.refused("cancel", err) })
	default:
		if r := m.selectedMessage(); r != nil {
			return m.change(key.String(), *r)
		}
	}
	return nil
}

func (m *model) selectedMessage() *event.Receipt {
	if i := slices.IndexFunc(m.info.Inbox, func(r event.Receipt) bool { return item{id: r.ID} == m.selected }); i >= 0 {
		return &m.info.Inbox[i]
	}
	return nil
}

// changeKeys lists what can be done to a pending message.
func changeKeys(r *event.Receipt) string {
	keys := "x cancel · e edit"
	if r.Mode == event.Followup && r.DeliverAt.IsZero() {
		keys += " · [ ] move"
	}
	if r.Held {
		keys += " · h release"
	} else if r.Mode == event.Followup {
		keys += " · h hold"
	}
	if !r.DeliverAt.IsZero() {
		return keys + " · s send now"
	}
	return keys + " · s steer now"
}

func (m *model) change(key string, r event.Receipt) tea.Cmd {
	switch key {
	case "e":
		if r.TextLeftOut > 0 {
			m.notice = "The inbox has too much text to edit this message here; cancel it and send it again."
			break
		}
		m.beginEdit(onRewording, r.Text)
	case "h":
		if !r.Held && r.Mode != event.Followup {
			m.notice = "Only a follow-up can be held. Holding this would turn it into one."
			break
		}
		return m.edit(event.Edit{Held: new(!r.Held)})
	case "s":
		m.focus = onComposer
		if !r.DeliverAt.IsZero() {
			return m.edit(event.Edit{Delay: new(0.0)})
		}
		return m.edit(event.Edit{Mode: event.Steer, Urgent: new(true)})
	case "[":
		return m.move(r, -1)
	case "]":
		return m.move(r, 2)
	}
	return nil
}

// move puts a follow-up ahead of the one that is offset places from it.
func (m *model) move(r event.Receipt, offset int) tea.Cmd {
	var queue []string
	for _, other := range m.info.Inbox {
		if other.Mode == event.Followup && other.DeliverAt.IsZero() {
			queue = append(queue, other.ID)
		}
	}
	before := ""
	if to := max(slices.Index(queue, r.ID)+offset, 0); to < len(queue) {
		before = queue[to]
	}
	return m.edit(event.Edit{Before: &before})
}

func (m *model) edit(edit event.Edit) tea.Cmd {
	id := m.selected.id
	return m.request(func(ctx context.Context, s *client.Session) error {
		_, err := s.Edit(ctx, id, edit)
		return err
	}, func(err error) {
		m.refused("change", err)
		if err != nil && edit.Text != nil {
			m.drafts.unsent = append(m.drafts.unsent, draft{text: *edit.Text})
		}
	})
}

// refused says why a change failed. A lost race goes in the thread, to stay.
func (m *model) refused(verb string, err error) {
	if errors.Is(err, event.ErrEditConflict) {
		m.page.add(paragraphs("  ", warning, "Somebody reworded the message while you edited it, and their words stand. Yours are kept as a draft.", m.page.width)...)
	} else if refusal, is := errors.AsType[*event.Error](err); is && refusal.Receipt != nil {
		r := *refusal.Receipt
		r.ID = excerpt(r.Content)
		m.page.add(paragraphs("  ", warning, "Too late to "+verb+": "+render.Receipt(r), m.page.width)...)
	} else if err != nil {
		m.notice = err.Error()
	}
}

func (m *model) pressInRewording(key tea.KeyPressMsg) tea.Cmd {
	switch key.String() {
	case "esc":
		m.focus = onList
		return nil
	case "enter":
		if strings.TrimSpace(m.rewording.text()) == "" {
			m.notice = "To withdraw the message, press esc and then x."
			return nil
		}
		m.focus = onComposer
		return m.edit(event.Edit{Text: new(m.endEdit()), Seen: m.editSeen})
	}
	return m.rewording.press(key)
}
