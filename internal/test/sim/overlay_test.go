package sim

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// A patch replaces what matches a regular expression, in the files of Go's source that match a glob.
type patch struct{ files, old, new string }

// patches take from Go's runtime every choice that a seed does not decide. They call the
// functions in testdata/overlay.
var patches = []patch{
	// Hash functions, and the maps that packages make as they start, are the same in each process.
	{"runtime/rand.go", `globalRand\.state\.Init\(\*seed\)`, `globalRand.state.Init([32]byte{})`},
	// So are the maps that are made in a bubble.
	{"runtime/rand.go", `func rand\(\) uint64 \{`, `$0 if getg().bubble != nil { return 1<<32 | 1 };`},
	{"internal/runtime/maps/table.go", `(Offset = )rand\(\)`, `${1}StartOfRange`},

	// No order depends on an address. Keys with one hash must fit one table, and alg.go is patched for sync.Map.
	{"internal/runtime/maps/*.go", `([\w.]+)\.Hasher\(`, `hasherOf($1)(`},
	{"internal/runtime/maps/table.go", `maxTableCapacity = 1024`, `maxTableCapacity = 32768`},
	{"runtime/alg.go", `(func nilinterhash\(.*\{)`, `$1 if e := (*eface)(p); e._type != nil && e._type.IsDirectIface() && inheap(uintptr(e.data)) { return h };`},
	// A select starts its timers in the order of its channels, which becomes that in which they were made.
	{"runtime/chan.go", `(?m)^\tbubble +\*synctestBubble`, `$0; serial uintptr`},
	{"runtime/chan.go", `c\.dataqsiz = uint\(size\)`, `$0; channelsMade++; c.serial = channelsMade`},
	{"runtime/select.go", `(func \(c \*hchan\) sortkey\(\) uintptr \{\s+return) .*`, `$1 c.serial`},

	// The seed chooses random numbers, a case of a select, and the order of timers and of woken goroutines.
	{"math/rand/v2/rand.go", `(linkname runtime_rand) runtime\.rand`, `$1 runtime.choose`},
	{"runtime/select.go", `cheaprandn\((uint32\(norder \+ 1\))\)`, `uint32(choose()) % $1`},
	{"runtime/time.go", `t\.rand = cheaprand\(\)`, `t.rand = uint32(nextChoice())`},
	{"runtime/proc.go", `randomizeScheduler && next && randn\(2\) == 0`, `next && !mayRunNext(gp)`},
	{"runtime/proc.go", `randomizeScheduler = raceenabled`, `randomizeScheduler = false`},

	// Real time decides nothing: no goroutine is preempted, and no mutex starves.
	{"runtime/proc.go", `forcePreemptNS = .*`, `forcePreemptNS = 1 << 62`},
	{"internal/sync/mutex.go", `starvationThresholdNs = .*`, `starvationThresholdNs = 1 << 62`},

	// Nor does what ran before. A goroutine that yields runs once the run queue is empty, and not on the
	// scheduler's next 61st round. That queue never overflows, as goroutines outside the bubble share it.
	{"runtime/proc.go", `pp\.schedtick%61 == 0`, `false`},
	{"runtime/proc.go", `\[256\]guintptr`, `[8192]guintptr`},
	{"runtime/runtime2.go", `\[256\]guintptr`, `[8192]guintptr`},

	// These two only save time: stacks seldom grow, and Linux gives the heap huge pages.
	{"runtime/stack.go", `(?m)^var startingStackSize uint32 = fixedStack`, `var startingStackSize uint32 = 16 << 10`},
	{"runtime/mem_linux.go", `(?s)(func sysMapOS\(.*?setVMAName\(p, n, vmaName\))`, `$1; sysHugePageOS(v, n)`},
}

// buildSeeded compiles this package's tests on the patched runtime, and returns the program's
// path. The patches go into an overlay, so the installed Go stays as it is.
func buildSeeded(t *testing.T) string {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	root, err := exec.CommandContext(t.Context(), "go", "env", "GOROOT").Output()
	check(err)
	source, dir := filepath.Join(strings.TrimSpace(string(root)), "src"), t.TempDir()

	replace := map[string]string{}
	for _, name := range []string{"runtime/seeded.go", "internal/runtime/maps/seeded.go"} {
		replace[filepath.Join(source, name)], err = filepath.Abs(filepath.Join("testdata/overlay", name))
		check(err)
	}
	for _, p := range patches {
		names, err := filepath.Glob(filepath.Join(source, p.files))
		check(err)
		old, fits := regexp.MustCompile(p.old), false
		for _, name := range names {
			text, err := os.ReadFile(cmp.Or(replace[name], name))
			check(err)
			if old.Match(text) {
				fits, replace[name] = true, filepath.Join(dir, strings.ReplaceAll(name[len(source):], string(filepath.Separator), "_"))
				check(os.WriteFile(replace[name], old.ReplaceAll(text, []byte(p.new)), 0o600))
			}
		}
		if !fits {
			t.Fatalf("this version of Go has no `%s` in %s; update the patch in overlay_test.go", p.old, p.files)
		}
	}
	overlay, err := json.Marshal(map[string]any{"Replace": replace})
	check(err)
	overlayPath, program := filepath.Join(dir, "overlay.json"), filepath.Join(dir, "sim.exe")
	check(os.WriteFile(overlayPath, overlay, 0o600))

	build := exec.CommandContext(t.Context(), "go", "test", "-c", "-vet=off", "-tags=seeded", fmt.Sprint("-race=", raceEnabled), "-overlay", overlayPath, "-o", program)
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("the simulator did not build on the patched runtime: %v\n%s", err, out)
	}
	return program
}
