package host

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/steerway/steerway/internal/cli/config"
	"github.com/steerway/steerway/webhook"
)

// planWebhooks checks the file's webhooks, and reads their secrets.
func planWebhooks(entries []config.Webhook) (endpoints []webhook.Endpoint, _ error) {
	origins := map[string]string{}
	for _, entry := range entries {
		endpoint := webhook.Endpoint{
			URL: entry.URL.Text, Secret: os.Getenv(entry.SecretEnv.Text), Name: entry.Name.Text, Prefix: entry.Prefix.Text, Types: textsOrNil(entry.Types),
		}
		if strings.TrimSpace(endpoint.Secret) == "" {
			// The variable's name is not quoted: it may be a misplaced secret.
			return nil, entry.SecretEnv.Errorf("the environment variable that secret_env names is not set; set it to the webhook's secret")
		}
		name, err := endpoint.Check()
		if err != nil {
			return nil, entry.URL.Errorf("in this webhook, %v", err)
		}
		if first, twice := origins[name]; twice {
			return nil, entry.URL.Errorf("this webhook cannot be told from the one at %s; give each a name of its own", first)
		}
		origins[name] = entry.URL.Origin
		endpoints = append(endpoints, endpoint)
	}
	return endpoints, nil
}

// startWebhooks starts deliveries, which end when the runtime is closed.
func (h *Host) startWebhooks(ctx context.Context) error {
	for _, endpoint := range h.plan.webhooks {
		consumer, err := webhook.Start(ctx, h.runtime, endpoint)
		if err != nil {
			return fmt.Errorf("cannot start a webhook: %w", err)
		}
		h.observer.WatchWebhook(consumer)
	}
	return nil
}
