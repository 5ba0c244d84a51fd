package config

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

// MCPServer is one entry under an agent's "mcp". It has a Command or a URL.
type MCPServer struct {
	Name         Value
	Command      []string
	URL          Value
	Env, Headers []Setting
	Timeout      time.Duration
	Tools        []MCPRule
	// Include is nil if the file does not choose among the server's tools.
	Include, Exclude []Value
	// SendMetadata is nil if the server is not to be told who calls.
	SendMetadata []Value
}

// Setting is a variable or a header. Its value is Text, followed by that of the
// environment variable that Env names, if it names one.
type Setting struct {
	Name, Text string
	Env        Value
}

// MCPRule describes the tool called Name, or all the others if that is "*".
type MCPRule struct {
	Name     string
	Effect   string
	Approval *bool
}

func mcpServers(into *[]MCPServer) reader {
	return func(n node) error {
		return n.each(func(name, body node) error {
			server, err := parseServer(name, body)
			*into = append(*into, server)
			return err
		})
	}
}

func parseServer(name, body node) (s MCPServer, err error) {
	s.Name = Value{Text: name.Value, Origin: name.origin()}
	if !agentName.MatchString(name.Value) {
		return s, name.errorf(`%q cannot name an MCP server; use 1 to 64 letters, digits, "_" and "-"`, name.Value)
	}
	body.what = fmt.Sprintf("MCP server %q", name.Value)
	if err := body.fields(fields{
		"command": words(&s.Command),
		"url":     value(&s.URL),
		"env":     settings(&s.Env),
		"headers": settings(&s.Headers),
		"timeout": duration(&s.Timeout),
		"tools":   rules(&s.Tools),
		"include": names(&s.Include),
		"exclude": names(&s.Exclude),

		"send_metadata": names(&s.SendMetadata),
	}); err != nil {
		return s, err
	}
	local := s.Command != nil
	switch address, err := url.Parse(s.URL.Text); {
	case local == (s.URL.Text != ""):
		return s, name.errorf("%s needs either a command or a url", body.what)
	case local && s.Headers != nil:
		return s, name.errorf("%s has a command, which takes env, not headers", body.what)
	case !local && s.Env != nil:
		return s, name.errorf("%s has a url, which takes headers, not env", body.what)
	case !local && (err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https"):
		return s, s.URL.Errorf("url must start with http:// or https:// and a host")
	}
	return s, nil
}

func words(into *[]string) reader {
	return func(n node) error {
		if n.Kind != yaml.SequenceNode || len(n.Content) == 0 {
			return n.errorf("%s must be a list of the program and its arguments, such as [tracker-mcp, --stdio]", n.what)
		}
		*into = make([]string, len(n.Content))
		for i := range n.Content {
			word := n.child(i, "an entry of "+n.what)
			if err := text(new(string))(word); err != nil {
				return err
			}
			(*into)[i] = word.Value // as written, even if YAML reads it as null
		}
		return nil
	}
}

var (
	shellVariable = regexp.MustCompile(`(?:^|\s)\$([A-Z_][A-Z0-9_]*)$|\$\{(\w+)\}`)
	settingName   = regexp.MustCompile(`^[^=:\pZ\pC]+$`)
)

func settings(into *[]Setting) reader {
	return func(n node) error {
		return n.each(func(name, body node) error {
			if !settingName.MatchString(name.Value) {
				return name.errorf(`%q cannot name a variable or a header; write "NAME: value"`, name.Value)
			}
			body.what = name.Value
			setting, err := parseSetting(body)
			setting.Name = name.Value
			*into = append(*into, setting)
			return err
		})
	}
}

func parseSetting(n node) (s Setting, err error) {
	if n.Kind == yaml.MappingNode {
		if err = n.fields(fields{"env": value(&s.Env), "prefix": text(&s.Text)}); err == nil && s.Env.Text == "" {
			err = n.errorf("%s names no variable; write {env: NAME}", n.what)
		}
		return s, err
	}
	if shellVariable.MatchString(n.Value) {
		return s, n.errorf(`$ reads no variable in %s; write {env: NAME}, or {prefix: "Bearer ", env: NAME}`, n.what)
	}
	err = text(&s.Text)(n)
	return s, err
}

func rules(into *[]MCPRule) reader {
	return func(n node) error {
		return n.each(func(name, body node) error {
			rule := MCPRule{Name: strings.TrimSpace(name.Value)}
			body.what = fmt.Sprintf("tool %q", rule.Name)
			err := body.fields(fields{
				"effect":   choice(&rule.Effect, "read", "write", "idempotent", "irreversible"),
				"approval": boolean(&rule.Approval),
			})
			*into = append(*into, rule)
			return err
		})
	}
}
