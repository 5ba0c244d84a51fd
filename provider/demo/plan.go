package demo

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/steerway/steerway/event"
)

const (
	listTool   = "list_files"
	readTool   = "read_file"
	searchTool = "search_files"

	linesToRead = 40
)

// stage is one call of a plan. It is passed over if the agent lacks the tool,
// if the task has already used it, or if propose has nothing to say.
type stage struct {
	tool    string
	propose func(*scene) (say string, arguments any)
}

var (
	tour   = []stage{{listTool, lookAround}, {readTool, readSomething}, {searchTool, searchSomething}}
	errand = []stage{{readTool, readNamed}, {listTool, listNamed}, {searchTool, searchKeyWord}, {listTool, lookAgain}}
)

func (s *scene) plan() []stage {
	switch {
	case saysStop(s.order.Text, s.known):
		return nil
	case len(s.requested()) > 0:
		return s.requested()
	case s.touring():
		return tour
	}
	return errand
}

func (s *scene) reply() event.Reply {
	paragraphs := s.opening()
	if s.edits != nil {
		say, tool, arguments := s.nextEdit()
		return s.say(append(paragraphs, say), tool, arguments)
	}
	if s.concluded && len(s.late) > 0 {
		return event.Reply{Text: strings.Join(paragraphs, "\n\n")}
	}
	for _, stage := range s.plan() {
		if !s.has(stage.tool) || s.tried(stage.tool) {
			continue
		}
		say, arguments := stage.propose(s)
		if say == "" {
			continue
		}
		if n := len(s.findings); n > 0 && s.findings[n-1].setback() == "" {
			paragraphs = append(paragraphs, s.findings[n-1].describe())
		}
		return s.say(append(paragraphs, say), stage.tool, arguments)
	}
	return event.Reply{Text: strings.Join(append(paragraphs, s.summary()...), "\n\n")}
}

// say makes a reply, with a call unless tool is empty.
func (s *scene) say(paragraphs []string, tool string, arguments any) event.Reply {
	reply := event.Reply{Text: strings.Join(paragraphs, "\n\n")}
	if tool == "" {
		return reply
	}
	encoded, err := json.Marshal(arguments)
	if err != nil {
		panic(err) // the script's own arguments always have a JSON form
	}
	id := fmt.Sprintf("demo_%d_%d_%s", s.turn, s.orders, tool)
	if s.edits != nil {
		id += fmt.Sprint("_", len(s.findings))
	}
	reply.Calls = []event.Call{{ID: id, Tool: tool, Input: encoded}}
	return reply
}

func lookAround(s *scene) (string, any) {
	if s.child {
		return "I am a subagent, and I only read. First, let me see what is here.", input{Path: "."}
	}
	return "My plan is to list the workspace, read a file, search, and sum up. " +
		"**Steer me while I work**: name a file, give me a word to find, or tell me to stop.\n\n" +
		"First, let me see what is here.", input{Path: "."}
}

func readSomething(s *scene) (string, any) {
	if say, arguments := readNamed(s); say != "" {
		return say, arguments
	}
	file := bestFile(s.known)
	if file == "" {
		return "", nil
	}
	return fmt.Sprintf("Next I will read the start of %s, which looks like a good place to learn what this folder is for.", code(file)),
		input{Path: file, Limit: linesToRead}
}

func searchSomething(s *scene) (string, any) {
	word, why := keyWord(s.order.Text), "a word from your message"
	if word == "" {
		word, why = "TODO", "which often marks unfinished work"
	}
	return fmt.Sprintf("Now I will search every file for %s, %s. There is still time to steer: I read new messages before each step.", code(word), why),
		searchFor(word)
}

func readNamed(s *scene) (string, any) {
	path := namedPath(s.order.Text, s.known)
	if path == "" || strings.HasSuffix(path, "/") {
		return "", nil
	}
	return fmt.Sprintf("You named %s, so I will read it.", code(path)), input{Path: path, Limit: linesToRead}
}

func listNamed(s *scene) (string, any) {
	path := namedPath(s.order.Text, s.known)
	if !strings.HasSuffix(path, "/") {
		return "", nil
	}
	return fmt.Sprintf("You named %s, so I will look inside.", code(path)), input{Path: path}
}

func searchKeyWord(s *scene) (string, any) {
	word := cmp.Or(namedPath(s.order.Text, s.known), keyWord(s.order.Text))
	if word == "" || len(s.forgotten) > 0 || slices.ContainsFunc(s.findings, finding.ok) {
		return "", nil
	}
	return fmt.Sprintf("I will search the workspace for %s.", code(word)), searchFor(word)
}

func lookAgain(s *scene) (string, any) {
	if len(s.findings)+len(s.forgotten) > 0 {
		return "", nil
	}
	return "I have nothing there to read or to search for, so I will list the workspace.", input{Path: "."}
}

func searchFor(word string) input {
	return input{Pattern: "(?i)" + regexp.QuoteMeta(word), Path: "."}
}

// bestFile picks the file of a listing that is likeliest to describe its
// folder. It leaves hidden files alone, since they often hold secrets.
func bestFile(listing []string) string {
	files := slices.DeleteFunc(slices.Clone(listing), func(name string) bool {
		return strings.HasPrefix(name, ".") || strings.HasSuffix(name, "/") || strings.ContainsAny(name, "\t\"")
	})
	for _, hint := range []string{"readme", ".md", "go.mod", "package.json", ".toml", ".txt", ""} {
		for _, file := range files {
			if strings.Contains(strings.ToLower(file), hint) {
				return file
			}
		}
	}
	return ""
}
