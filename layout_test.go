package steerway_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/steerway/steerway"

// layers is the table in docs/architecture.md. A package belongs to the layer
// that names it or its nearest folder, and imports only from there down.
var layers = [][]string{
	{"cmd", "examples", "internal/test", "internal/cli", "internal/protocol/acp"},
	{"server"},
	{"internal/console", "internal/protocol"},
	{"provider", "tool", "steerwaytest", "webhook"},
	{"internal/backoff"},
	{"."},
	{"client"},
	{"internal/runtime/worker"},
	{"internal/runtime/scheduler", "internal/runtime/changes"},
	{"internal/runtime/engine", "internal/compaction", "internal/undo"},
	{"internal/runtime/cluster"},
	{"internal/runtime/feed"},
	{"store"},
	{"internal/view", "internal/nearmiss"},
	{"internal/machine", "internal/history", "internal/runtime/memory"},
	{"event", "internal/version", "internal/plainjson"},
}

func layerOf(t *testing.T, pkg string) int {
	path := strings.TrimPrefix(strings.TrimPrefix(pkg, module), "/")
	if path == "" {
		path = "."
	}
	for {
		if layer := slices.IndexFunc(layers, func(names []string) bool { return slices.Contains(names, path) }); layer >= 0 {
			return layer
		}
		slash := strings.LastIndex(path, "/")
		if slash < 0 {
			t.Fatalf("%s is in no layer", pkg)
		}
		path = path[:slash]
	}
}

func goList(t *testing.T, args ...string) string {
	out, err := exec.CommandContext(t.Context(), "go", append([]string{"list"}, args...)...).Output()
	if err != nil {
		t.Fatal(err)
	}
	return string(out)
}

func TestImportsPointDown(t *testing.T) {
	for line := range strings.Lines(goList(t, "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...")) {
		names := strings.Fields(line)
		for _, imported := range names[1:] {
			if strings.HasPrefix(imported, module) && layerOf(t, imported) < layerOf(t, names[0]) {
				t.Errorf("%s imports %s, which is above it", names[0], imported)
			}
		}
	}
}

func TestTheRootLinksNoDriverOrSDK(t *testing.T) {
	modules := strings.Fields(goList(t, "-deps", "-f", "{{with .Module}}{{.Path}}{{end}}", "."))
	slices.Sort(modules)
	if got, want := slices.Compact(modules), []string{"github.com/aymanbagabas/go-udiff", "github.com/google/jsonschema-go", module}; !slices.Equal(got, want) {
		t.Errorf("the root package links %v, want %v", got, want)
	}
}
