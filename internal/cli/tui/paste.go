package tui

import (
	"os"
	"strings"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
)

// pastedEscape is a private-use character that stands for ESC on its way through
// the input library.
const pastedEscape = '\U0010FF1B'

// keyboard is a terminal whose pastes hold no escape codes. The input library
// would drop a whole one, and read past the paste's end for the rest of a cut one.
type keyboard struct {
	*os.File
	pasting bool
	// undecided is input that may be the start of a marker or of a character.
	undecided string
}

func (k *keyboard) Read(p []byte) (int, error) {
	// All that is read must fit in p, since the next Read waits for more input.
	raw := make([]byte, len(p)/utf8.UTFMax-len(ansi.BracketedPasteEnd))
	n, err := k.File.Read(raw)
	out := p[:0]
	for i := range n {
		if k.undecided += string(raw[i : i+1]); k.pasting {
			out = k.release(out)
			continue
		}
		out = append(out, raw[i])
		k.undecided = k.undecided[max(len(k.undecided)-len(ansi.BracketedPasteStart), 0):]
		if k.undecided == ansi.BracketedPasteStart {
			k.pasting, k.undecided = true, ""
		}
	}
	return len(out), err
}

// release appends as much of a paste as is certain.
func (k *keyboard) release(out []byte) []byte {
	if k.undecided == ansi.BracketedPasteEnd {
		k.pasting, k.undecided = false, ""
		return append(out, ansi.BracketedPasteEnd...)
	}
	for !strings.HasPrefix(ansi.BracketedPasteEnd, k.undecided) && utf8.FullRuneInString(k.undecided) {
		r, size := utf8.DecodeRuneInString(k.undecided)
		if r == ansi.ESC {
			r = pastedEscape
		} else if size == 1 {
			r = rune(k.undecided[0]) // a stray byte could start an escape code too; read it as Latin-1
		}
		out, k.undecided = utf8.AppendRune(out, r), k.undecided[size:]
	}
	return out
}

// pasted undoes what the terminal and the keyboard did to a paste.
var pasted = strings.NewReplacer("\r\n", "\n", "\r", "\n", string(pastedEscape), "\x1b").Replace
