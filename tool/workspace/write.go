package workspace

import (
	"bytes"
	"context"
	"fmt"
	"strings"
)

const writeDescription = "Make a file of the workspace, with any missing folders, or replace all of one that you have read in full. " +
	"A replaced file keeps its line endings, final newline and encoding. To change a part, use edit_file."

const maxFile = 8 << 20 // bytes of a file that is written or edited

type writeInput struct {
	Path    string `json:"path" jsonschema:"The file, relative to the workspace."`
	Content string `json:"content" jsonschema:"All of its text."`
	Exact   bool   `json:"exact,omitempty" jsonschema:"Write the content just as it is given, in UTF-8. Only to change line endings, encoding or invisible characters on purpose."`
}

func (in writeInput) whyAsk(f *folder) string { return f.whyAskToWrite(in.Path) }

func writeFile(ctx context.Context, f *folder, in writeInput) (string, error) {
	c, err := f.beginChange(in.Path)
	if err != nil {
		return "", err
	}
	defer c.unlock()
	if c.info == nil {
		return c.createFile(ctx, in)
	}
	if !c.known {
		return "", fmt.Errorf("%s was not replaced: you have not read all of it as it is now, and somebody may have changed it. "+
			"Read it again with read_file, to its end, and then write it; or change a part with edit_file", c)
	}
	after := document{text: in.Content}
	if !in.Exact {
		after.format = c.before.format
		if after.text, err = c.before.rewrite(in.Content, c.target); err != nil {
			return "", err
		}
	}
	content, err := c.commit(ctx, after)
	if err != nil {
		return "", err
	}
	var kept []string
	if after.utf16 != nil {
		kept = append(kept, "encoding")
	} else if after.mark != "" && !strings.HasPrefix(in.Content, bom) {
		kept = append(kept, "byte order mark")
	}
	if strings.TrimPrefix(after.text, bom) != strings.TrimPrefix(in.Content, bom) {
		kept = append(kept, "line endings and the bytes of lines that read the same")
	}
	switch {
	case len(kept) == 0:
		return fmt.Sprintf("Replaced %s (%d bytes).", c, len(content)), nil
	case bytes.Equal(content, c.content):
		return fmt.Sprintf("%s is unchanged, since it keeps its %s. To change that on purpose, set exact.", c, strings.Join(kept, ", its ")), nil
	}
	return fmt.Sprintf("Replaced %s (%d bytes), keeping its %s.", c, len(content), strings.Join(kept, ", its ")), nil
}

func (c *change) createFile(ctx context.Context, in writeInput) (string, error) {
	near := c.folder.nearMatch(c.path)
	if near != "" && !in.Exact && asSeen(near) == asSeen(c.path) {
		return "", fmt.Errorf("%s does not exist, but %s does and looks the same; use that name, or set exact to make a second file", c, quoteName(near))
	}
	content, err := c.commit(ctx, document{text: in.Content})
	if err != nil {
		return "", err
	}
	if near != "" {
		return fmt.Sprintf("Created %s (%d bytes). %s is another file, and is unchanged.", c, len(content), quoteName(near)), nil
	}
	return fmt.Sprintf("Created %s (%d bytes).", c, len(content)), nil
}
