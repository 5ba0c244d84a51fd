package mcp

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

const maxName = 64

var unsafeInName = regexp.MustCompile(`[^a-zA-Z0-9_-]`)

// toolNames gives a server's tools names that every provider takes. A name never
// passes to another tool: a call that waits in a parked turn would then run that tool
// with the effect and approval of the first.
type toolNames struct {
	server, prefix string
	byTool         map[string]string
	taken          map[string]bool
}

func newToolNames(server string) toolNames {
	prefix := unsafeInName.ReplaceAllString(server, "_") + "_"
	if strings.ContainsAny(prefix[:1], "0123456789-") {
		prefix = "_" + prefix
	}
	return toolNames{server: server, prefix: prefix, byTool: map[string]string{}, taken: map[string]bool{}}
}

func (n toolNames) plain(tool string) string {
	return n.prefix + unsafeInName.ReplaceAllString(tool, "_")
}

// assign returns a tool's name. Uses counts the listed tools by their plain names. Of
// new tools that collide, one that needed no change keeps its plain name.
func (n toolNames) assign(tool string, uses map[string]int) (string, error) {
	if name, assigned := n.byTool[tool]; assigned {
		return name, nil
	}
	name := n.plain(tool)
	if len(name) > maxName || n.taken[name] || uses[name] > 1 && name != n.prefix+tool {
		sum := sha256.Sum256([]byte(n.server + "\x00" + tool))
		hash := fmt.Sprintf("_%x", sum[:4])
		name = name[:min(len(name), maxName-len(hash))] + hash
	}
	switch {
	case n.taken[name]:
		return "", errors.New("another of the server's tools has its name")
	case len(n.taken) >= maxListed:
		return "", fmt.Errorf("the server has used %d names since it was connected", maxListed)
	}
	n.byTool[tool], n.taken[name] = name, true
	return name, nil
}
