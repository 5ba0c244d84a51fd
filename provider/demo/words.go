package demo

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxMessage is how many characters of a message the script looks at.
const maxMessage = 1000

var (
	token    = regexp.MustCompile(`[\pL\pN_./-]+(?:['’]\pL+)?`)
	fileName = regexp.MustCompile(`[\pL\pN_-]{2}\.\pL[\pL\pN]*$`)
	quoted   = regexp.MustCompile("[\"`“]([^\"`”\n]{2,60})[\"`”]")
	acronyms = regexp.MustCompile(`^([A-Z]{2,})s$`)
	// A cue comes just before what a message asks for, and a negation before
	// what it does not.
	cue      = regexp.MustCompile(`(?i)\b(focus|search|look|find|read|open|check|show|switch|about)\b`)
	negation = regexp.MustCompile(`(?i)\b(instead of|rather than|not|don['’]?t|never mind|forget|ignore|skip|stop)\b.*?([,;:!?]|\.\s|\sand\s|\sbut\s|$)`)
	stop     = regexp.MustCompile(`(?i)(^|[,.;:!?])\W*((ok|okay|no|please|now|just|that['’]?s|that is|you can|let['’]?s)\W+)*(stop|halt|enough|cancel|abort|finish|wrap (it |this )?up|sum (it )?up|never mind)\b`)
	carryOn  = regexp.MustCompile(`(?i)^\W*((ok|okay|please|now)\W+)*(continue|resume|carry on|go on|keep going|don['’]?t stop)(\W+please)?\W*$`)

	filler = strings.Fields(`about actually after again all also and any anything are around at but can check could describe
		does everything explain file files find first focus folder for from give have hello here hey how ignore instead into
		its just let like list look make many mention mentions more need next not now okay only open other over please project
		read really repo repository review search see should show some something summarise summarize switch take tell than
		thanks that the their them then there these this those through too tour use used wait want what when where which who
		why will with word workspace would yes you your`)
)

func saysContinue(message string) bool { return carryOn.MatchString(message) }

func saysStop(message string, known []string) bool {
	// A message that only forbids, such as "don't", leaves nothing to do.
	if negation.MatchString(clip(message, maxMessage)) && !slices.ContainsFunc(tokens(wanted(message)), asks) {
		return true
	}
	return stop.MatchString(clip(message, maxMessage)) && !cue.MatchString(wanted(message)) && namedPath(message, known) == ""
}

func asks(word string) bool {
	return !isFiller(word) || cue.MatchString(word) || strings.EqualFold(word, "tour")
}

// wanted is a message without the clauses that say what to leave alone.
func wanted(message string) string {
	return negation.ReplaceAllString(clip(message, maxMessage), " ")
}

func tokens(text string) []string {
	words := token.FindAllString(text, -1)
	for i, word := range words {
		words[i] = strings.TrimRight(word, ".-")
	}
	return words
}

// namedPath returns the file, or the folder with a "/" at its end, that a
// message names. A name in known matches in any letter case, and a README or
// the like also without its extension.
func namedPath(message string, known []string) string {
	var folder string
	for _, word := range tokens(wanted(message)) {
		for _, name := range known {
			stem := strings.TrimSuffix(name, path.Ext(name))
			switch {
			case strings.HasSuffix(name, "/"):
				if folder == "" && strings.EqualFold(word+"/", name) && !slices.Contains(filler, word) {
					folder = name
				}
			case strings.EqualFold(word, name), len(stem) > 3 && stem == strings.ToUpper(word):
				return name
			}
		}
		if fileName.MatchString(word) || len(word) > 1 && strings.HasSuffix(word, "/") {
			return word
		}
	}
	return folder
}

// keyWord returns what a message puts in quotes, or else its first telling word
// after a cue, or else its longest.
func keyWord(message string) string {
	text := wanted(message)
	if match := quoted.FindStringSubmatch(text); match != nil {
		return match[1]
	}
	var best string
	cued := false
	for _, word := range tokens(text) {
		if isFiller(word) {
			cued = cued || cue.MatchString(word)
			continue
		}
		if cued {
			best = word
			break
		}
		if len(word) > len(best) {
			best = word
		}
	}
	return acronyms.ReplaceAllString(best, "$1")
}

func isFiller(word string) bool {
	length := utf8.RuneCountInString(word)
	return length < 3 && word != strings.ToUpper(word) || length < 2 || length > 60 ||
		!strings.ContainsFunc(word, unicode.IsLetter) || strings.ContainsAny(word, "'’") ||
		slices.Contains(filler, strings.ToLower(word))
}

func clip(text string, limit int) string {
	for i := range text {
		if limit--; limit < 0 {
			return text[:i] + "…"
		}
	}
	return text
}
