package config

import "go.yaml.in/yaml/v3"

const maxWebhooks = 64

// Webhook is one entry under "webhooks".
type Webhook struct {
	URL, SecretEnv Value
	Name, Prefix   Value
	// Types is nil if the key is omitted, which means all of them.
	Types []Value
}

func webhooks(into *[]Webhook) reader {
	return func(n node) error {
		if n.Tag == nullTag {
			return nil
		}
		if n.Kind != yaml.SequenceNode || len(n.Content) > maxWebhooks {
			return n.errorf(`webhooks must be a list of at most %d entries, each beginning with "- url:"`, maxWebhooks)
		}
		*into = make([]Webhook, len(n.Content))
		for i := range n.Content {
			if err := parseWebhook(n.child(i, "a webhook"), &(*into)[i]); err != nil {
				return err
			}
		}
		return nil
	}
}

func parseWebhook(n node, w *Webhook) error {
	err := n.fields(fields{
		"url":        value(&w.URL),
		"secret_env": value(&w.SecretEnv),
		"name":       value(&w.Name),
		"prefix":     value(&w.Prefix),
		"types":      names(&w.Types),
	})
	switch {
	case err != nil:
		return err
	case w.URL.Text == "" || w.SecretEnv.Text == "":
		return n.errorf("a webhook needs a url, and a secret_env that names the variable with its secret")
	case w.Types != nil && len(w.Types) == 0:
		return n.errorf("this webhook's types is empty; name some, or remove the key to get all")
	}
	return nil
}
