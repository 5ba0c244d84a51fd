//go:build unix

package process

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
)

// method names one of the system's means to confine a program.
type method string

const unconfinedMethod method = ""

var errNoMethod = errors.New("the system refuses every means to prevent it")

// chosen remembers the answer of bestMethod.
var chosen struct {
	sync.Mutex
	method method
	err    error
}

// bestMethod returns the first of methods under which a shell runs. If the system
// refuses them all, the error is errNoMethod. A passing failure is not remembered,
// so that it cannot leave later programs unconfined.
func bestMethod() (method, error) {
	chosen.Lock()
	defer chosen.Unlock()
	if chosen.method != unconfinedMethod || chosen.err != nil {
		return chosen.method, chosen.err
	}
	var refusals []string
	for _, m := range methods {
		err := m.try()
		if err == nil {
			chosen.method = m
			return m, nil
		}
		for _, passing := range []error{errSupervisorDied, syscall.EAGAIN, syscall.ENOMEM, syscall.EMFILE, syscall.ENFILE} {
			// An error from the supervisor arrives as text.
			if strings.Contains(err.Error(), passing.Error()) {
				return unconfinedMethod, err
			}
		}
		refusals = append(refusals, fmt.Sprintf("%s: %v", m, err))
	}
	chosen.err = fmt.Errorf("%w (%s)", errNoMethod, strings.Join(refusals, "; "))
	return unconfinedMethod, chosen.err
}

func (m method) try() error {
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer null.Close()
	tree, err := Program{Args: ShellArgs(":"), Dir: "/", Env: WithoutSecrets(os.Environ(), nil, nil), Protect: []string{trialPath}}.startBy(m, null, null, null)
	if err != nil {
		return err
	}
	if ending := tree.Wait(); !ending.Success {
		return errors.New(ending.Status)
	}
	return nil
}

// trialPath is a file that every system has, and that a shell can do without.
const trialPath = "/dev/zero"

// Exposure says what a confined program that starts in dir can reach all the
// same, and why. It is empty if the system protects everything.
func Exposure(dir string, protect []string) string {
	m, err := bestMethod()
	if err != nil {
		if !errors.Is(err, errNoMethod) {
			return "commands may fail to start: " + err.Error()
		}
		return unconfined(err.Error())
	}
	return m.exposure(dir, protect)
}

// route follows an absolute path, of which the end need not exist. It returns
// where the path leads, and every folder and link on the way there.
func route(path string) (target string, steps []string) {
	const maxLinks = 40
	target = "/"
	for rest, links := strings.Split(path, "/"), 0; len(rest) > 0; {
		next := filepath.Join(target, rest[0])
		rest = rest[1:]
		link, err := os.Readlink(next)
		if err != nil || links == maxLinks {
			target = next
			continue
		}
		links++
		steps = append(append(steps, next), foldersAbove(next)...)
		rest = append(strings.Split(link, "/"), rest...)
		if filepath.IsAbs(link) {
			target = "/"
		}
	}
	return target, append(steps, foldersAbove(target)...)
}

// foldersAbove leaves out the root.
func foldersAbove(path string) (folders []string) {
	for path = filepath.Dir(path); path != "/"; path = filepath.Dir(path) {
		folders = append(folders, path)
	}
	return folders
}

// within reports whether path is folder or lies below it.
func within(path, folder string) bool {
	return path == folder || strings.HasPrefix(path, strings.TrimSuffix(folder, "/")+"/")
}

// routes is route for all protected paths. It fails if one of them holds the
// folder in which the program starts.
func (p *plan) routes() (targets, steps []string, err error) {
	dir, _ := route(p.Dir)
	for _, path := range p.Protect {
		target, more := route(path)
		if within(dir, target) {
			return nil, nil, fmt.Errorf("the workspace lies in %s, which is protected; choose another workspace", path)
		}
		targets, steps = append(targets, target), append(steps, more...)
	}
	return targets, steps, nil
}
