package tui

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/cli/render"
)

const (
	recallLimit = 100
	// attachLimit bounds the bytes that one draft's files take in memory. The server's limit may be lower.
	attachLimit = 256 << 20
)

// draft is a message that has yet to be sent.
type draft struct {
	text        string
	attachments []event.Part
}

// drafts keeps the texts that have left an editor, so that none is lost.
type drafts struct {
	// attachments go with the next message.
	attachments []event.Part
	// unsent waits for the composer to be empty, to go back there.
	unsent []draft
	// earlier has what was sent or discarded, and back is how far Up has gone into it.
	earlier []string
	back    int
	// discarded says that the last of earlier was never sent, so that Up recalls it at once.
	discarded bool
}

func (d *drafts) remember(text string) {
	if strings.TrimSpace(text) != "" {
		d.earlier, d.back, d.discarded = append(d.earlier[max(len(d.earlier)-recallLimit+1, 0):], text), 0, false
	}
}

func (d *drafts) discard(text string) {
	if strings.TrimSpace(text) != "" {
		d.remember(text)
		d.discarded = true
	}
}

// recall steps through earlier messages, unless the draft is the person's own.
func (m *model) recall(text string, earlier bool) bool {
	d := &m.drafts
	if text == "" {
		d.back = 0
	} else if d.back == 0 || text != d.earlier[len(d.earlier)-d.back] {
		return false
	}
	if d.discarded = false; earlier {
		d.back = min(d.back+1, len(d.earlier))
	} else {
		d.back = max(d.back-1, 0)
	}
	m.composer.set("")
	if d.back > 0 {
		m.composer.set(d.earlier[len(d.earlier)-d.back])
	}
	return true
}

// giveBack returns to the person what a request failed to deliver.
func (m *model) giveBack(d draft, what string, err error) {
	if m.quitting {
		m.page.note(warning, what+" ("+err.Error()+"):\n"+d.text)
		return
	}
	m.drafts.unsent = append(m.drafts.unsent, d)
	m.notice = what + ", and your draft is kept: " + err.Error()
}

func (m *model) restoreDraft() {
	if d := &m.drafts; len(d.unsent) > 0 && m.composer.empty() {
		m.composer.set(d.unsent[0].text)
		d.attachments, d.unsent = slices.Concat(d.unsent[0].attachments, d.attachments), d.unsent[1:]
	}
}

// printUnsent puts the notice and the unsent drafts in the scrollback, since a chat that is quitting draws neither.
func (m *model) printUnsent() {
	if m.notice != "" {
		m.page.note(warning, m.notice)
	}
	for _, d := range m.drafts.unsent {
		if strings.TrimSpace(d.text) != "" {
			m.page.note(warning, "This draft was not sent:\n"+d.text)
		}
	}
	m.notice, m.drafts.unsent = "", nil
}

// beginEdit opens the rewording editor on a message's text.
func (m *model) beginEdit(on focus, text string) {
	m.focus, m.unedited, m.editSeen = on, text, m.info.Seq
	m.rewording.set(text)
}

// endEdit empties the rewording editor, and returns what it had.
func (m *model) endEdit() string {
	text := m.rewording.text()
	m.rewording.set("")
	return text
}

// keepEdit saves an edit that the person has left without sending it.
func (m *model) keepEdit() {
	if m.rewording.empty() || m.focus == onRewording || m.focus == onResending || m.focus == onRewind {
		return
	}
	if text := m.endEdit(); text != m.unedited {
		m.drafts.discard(text)
		m.notice = "The edit was not sent. Up, in an empty draft, brings it back."
	}
}

// attach reads the file at once, so that a message typed straight after it has it.
func (m *model) attach(typed string) (tea.Cmd, error) {
	path, info, err := m.findFile(typed)
	if err != nil {
		return nil, err
	}
	size := info.Size()
	for _, part := range m.drafts.attachments {
		size += int64(len(part.Data))
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a plain file", path)
	} else if size > attachLimit {
		return nil, fmt.Errorf("%s would bring this message's files above %d MiB", path, attachLimit>>20)
	}
	part, err := m.ReadAttachment(m.work, path)
	if err == nil {
		m.drafts.attachments = append(m.drafts.attachments, part)
	}
	return nil, err
}

// findFile reads a path as it is typed, or else as a terminal quotes a file that is dropped on it.
func (m *model) findFile(typed string) (path string, info os.FileInfo, err error) {
	for _, path = range []string{typed, strings.ReplaceAll(strings.Trim(typed, `'"`), `\ `, " ")} {
		if rest, inHome := strings.CutPrefix(path, "~/"); inHome {
			home, err := os.UserHomeDir()
			if err != nil {
				return "", nil, err
			}
			path = filepath.Join(home, rest)
		} else if !filepath.IsAbs(path) {
			path = filepath.Join(m.workspace(), path)
		}
		if info, err = os.Stat(path); err == nil {
			break
		}
	}
	return path, info, err
}

func (m *model) attachmentRows() []string {
	if len(m.drafts.attachments) == 0 {
		return nil
	}
	names := render.Said("", event.Content{Parts: m.drafts.attachments})
	return []string{"  " + render.Line(names, lineLimit) + faint.Render(" · goes with your next message · ctrl+c removes")}
}
