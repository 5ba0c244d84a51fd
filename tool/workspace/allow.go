package workspace

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"mvdan.cc/sh/v3/syntax"
)

var (
	errNotSimple = errors.New("it is not one simple command")
	errExpands   = errors.New("a shell could expand it")
)

// allowList holds the first words of the commands that need no approval.
type allowList [][]string

func parseAllowList(entries []string) (allowList, error) {
	var list allowList
	for _, entry := range entries {
		words, err := plainWords(strings.TrimSpace(entry))
		if strings.ContainsAny(entry, "“”‘’") {
			err = errors.New("it has curly quotes, which neither YAML nor a shell takes for quotes")
		}
		if err != nil {
			return nil, fmt.Errorf(`the allow entry %q cannot be used: %w; give the first words of a command, such as "go test"`, entry, err)
		}
		list = append(list, words)
	}
	return list, nil
}

func (l allowList) waives(command string) bool {
	words, err := plainWords(command)
	return err == nil && slices.ContainsFunc(l, func(first []string) bool {
		return len(words) >= len(first) && slices.Equal(words[:len(first)], first)
	})
}

// plainWords returns the words of a command that is nothing but words, which
// every shell that can be /bin/sh takes as they stand.
func plainWords(command string) ([]string, error) {
	if len(command) > maxCommand {
		return nil, fmt.Errorf("it has more than %d bytes", maxCommand)
	}
	// The parser passes over some of these, and shells do not.
	isControl := func(r rune) bool { return unicode.IsControl(r) && r != '\t' && r != '\n' }
	if strings.ContainsFunc(command, isControl) || strings.Contains(command, "\\\n") {
		return nil, errors.New("it has a control character or a continued line")
	}
	file, err := syntax.NewParser(syntax.Variant(syntax.LangPOSIX)).Parse(strings.NewReader(command), "")
	if err != nil {
		return nil, err
	}
	if len(file.Stmts) != 1 {
		return nil, errNotSimple
	}
	call, isCall := file.Stmts[0].Cmd.(*syntax.CallExpr)
	if !isCall {
		return nil, errNotSimple
	}
	// Only blanks may lie around the words. That rules out an assignment, a
	// redirection, "!", "&" and a comment.
	var words []string
	rest := strings.TrimLeft(command, " \t\n")
	for _, word := range call.Args {
		source, text, err := unquote(word)
		if err != nil {
			return nil, err
		}
		after, isNext := strings.CutPrefix(rest, source)
		if !isNext {
			return nil, errNotSimple
		}
		words, rest = append(words, text), strings.TrimLeft(after, " \t")
	}
	if len(words) == 0 || strings.Trim(rest, " \t\n") != "" {
		return nil, errNotSimple
	}
	return words, nil
}

// unquote returns a word as it was written, and as a program receives it.
func unquote(word *syntax.Word) (source, text string, err error) {
	var written, received strings.Builder
	for _, part := range word.Parts {
		switch part := part.(type) {
		case *syntax.SglQuoted:
			written.WriteString("'" + part.Value + "'")
			received.WriteString(part.Value)
		case *syntax.Lit:
			written.WriteString(part.Value)
			if !unescape(&received, part.Value, false) {
				return "", "", errExpands
			}
		case *syntax.DblQuoted:
			written.WriteByte('"')
			for _, inner := range part.Parts {
				literal, isLiteral := inner.(*syntax.Lit)
				if !isLiteral || !unescape(&received, literal.Value, true) {
					return "", "", errExpands
				}
				written.WriteString(literal.Value)
			}
			written.WriteByte('"')
		default:
			return "", "", errExpands
		}
	}
	return written.String(), received.String(), nil
}

// unescape adds literal to word, and reports whether it is free of expansions.
// Those of bash count too, since it is /bin/sh on many systems.
func unescape(word *strings.Builder, literal string, quoted bool) bool {
	for i := 0; i < len(literal); i++ {
		switch c := literal[i]; {
		case c == '\\' && i+1 == len(literal):
			return false
		case c == '\\' && (!quoted || strings.IndexByte("$`\"\\", literal[i+1]) >= 0):
			i++
		case c == '$' || c == '`':
			return false
		case quoted:
		case strings.IndexByte("*?[{", c) >= 0:
			return false
		case c == '~' && (i == 0 || literal[i-1] == '=' || literal[i-1] == ':'):
			return false
		}
		word.WriteByte(literal[i])
	}
	return true
}
