// Eino is a release agent, written with CloudWeGo Eino, that can be steered while
// it works.
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"os"
	"os/signal"
	"path/filepath"

	"github.com/cloudwego/eino/adk"
	"github.com/cloudwego/eino/components/tool"
	"github.com/cloudwego/eino/components/tool/utils"
	"github.com/cloudwego/eino/compose"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/store/sqlite"
)

type target struct {
	Env string `json:"env" jsonschema:"enum=staging,enum=production"`
}

// releaseAgent is ordinary Eino. Its tests take as long as testing does.
func releaseAgent(testing func(context.Context) error) (*adk.ChatModelAgentConfig, error) {
	runTests, testsErr := utils.InferTool("run_tests", "Run the test suite.", func(ctx context.Context, _ struct{}) (string, error) {
		return "All tests pass.", testing(ctx)
	})
	deploy, deployErr := utils.InferTool("deploy", "Deploy the build.", func(_ context.Context, to target) (string, error) {
		return "Deployed to " + to.Env + ".", nil
	})
	return &adk.ChatModelAgentConfig{
		Name:        "release",
		Instruction: "You test and deploy releases.",
		Model:       script(releaseScript), // or any Eino chat model
		ToolsConfig: adk.ToolsConfig{ToolsNodeConfig: compose.ToolsNodeConfig{Tools: []tool.BaseTool{runTests, deploy}}},
	}, errors.Join(testsErr, deployErr)
}

// start is all that Steerway adds. It also continues whatever a crash cut short.
func start(ctx context.Context, dir string, config *adk.ChatModelAgentConfig) (*steerway.Runtime, error) {
	agent, err := Adapt(ctx, config, Options{Tools: map[string]Policy{
		"run_tests": {Effect: event.Read},
		"deploy":    {Effect: event.Irreversible, Approval: steerway.When(func(to target) bool { return to.Env != "staging" })},
	}})
	if err != nil {
		return nil, err
	}
	db, err := sqlite.Open(ctx, filepath.Join(dir, "steerway.db"))
	if err != nil {
		return nil, err
	}
	return steerway.New(steerway.Config{Store: db, Agents: []steerway.Agent{agent}})
}

func main() {
	addr := flag.String("serve", "", "serve the console at this address, such as 127.0.0.1:7420")
	dir := flag.String("data", "eino-data", "the folder for the conversations of -serve")
	flag.Parse()
	log.SetFlags(0)

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	var err error
	if *addr == "" {
		err = demo(ctx, os.Stdout)
	} else {
		err = serve(ctx, *addr, *dir, os.Stdout)
	}
	stop()
	if err != nil {
		log.Fatal(err)
	}
}
