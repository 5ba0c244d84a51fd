package tui

import (
	"context"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/steerway/steerway/client"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/cli/render"
)

// answerTailBytes bounds what the live area keeps of an answer that is streaming.
const answerTailBytes = 4096

var asideBar = code.Render("╎ ")

// askAside bypasses the outbox: a side question is about the present, and changes nothing.
func (m *model) askAside(text string) (tea.Cmd, error) {
	return m.requestNow(m.info.ID, func(ctx context.Context, s *client.Session) error {
		_, err := s.Send(ctx, event.Message{Mode: event.Aside, Text: text, Create: new(false)})
		return err
	}, func(err error) {
		if err != nil {
			m.giveBack(draft{text: "/aside " + text}, "The side question failed", err)
		}
	}), nil
}

// showAside prints an answer only once it is whole, since a reply may be streaming meanwhile.
func (t *thread) showAside(a *event.AsideView) {
	if t.aside, t.answer = nil, ""; a.State == event.MessagePending {
		t.aside = a
		return
	}
	t.inCalls = false
	t.page.gap()
	t.page.print(asideBar, code.Render("aside")+faint.Render(" · outside the conversation"))
	t.page.add(paragraphs(asideBar, bold, render.Message(a.Receipt), t.page.width)...)
	var md markdown
	for _, line := range lines(a.Answer) {
		for _, row := range md.rows(line, t.page.width-2) {
			t.page.add(asideBar + row)
		}
	}
	if a.Words != "" {
		t.page.add(paragraphs(asideBar, warning, a.Words, t.page.width)...)
	}
	t.page.gap()
}

func (t *thread) addAnswer(text string) {
	answer := t.answer + text
	t.answer = strings.ToValidUTF8(answer[max(len(answer)-answerTailBytes, 0):], "")
}

// asideRows draws the open side question, and the end of its answer so far.
func (t *thread) asideRows() []string {
	if t.aside == nil {
		return nil
	}
	answer := paragraphs(asideBar+"  ", plain, t.answer+"…", t.page.width)
	return append([]string{asideBar + code.Render("aside ") + render.Line(render.Message(t.aside.Receipt), lineLimit)}, answer[max(len(answer)-partialRows, 0):]...)
}
