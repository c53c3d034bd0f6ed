package client

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/wirelatch/wirelatch/internal/agentapi"
)

// ReadFile returns up to [agentapi.MaxReplyBytes] of a file.
func (c *Client) ReadFile(ctx context.Context, read agentapi.FileRead) (agentapi.FileContent, error) {
	return Call[agentapi.FileContent](ctx, c, agentapi.FileReadPath, read)
}

// ListFiles returns one page of what is in a folder.
func (c *Client) ListFiles(ctx context.Context, list agentapi.FileList) (agentapi.FileEntries, error) {
	return Call[agentapi.FileEntries](ctx, c, agentapi.FileListPath, list)
}

// GlobFiles returns one page of what matches a pattern.
func (c *Client) GlobFiles(ctx context.Context, glob agentapi.FileGlob) (agentapi.FileEntries, error) {
	return Call[agentapi.FileEntries](ctx, c, agentapi.FileGlobPath, glob)
}

// StatFile describes a file or folder.
func (c *Client) StatFile(ctx context.Context, stat agentapi.FileStat) (agentapi.FileInfo, error) {
	return Call[agentapi.FileInfo](ctx, c, agentapi.FileStatPath, stat)
}

// WriteFile writes all of the content, or none of it.
func (c *Client) WriteFile(ctx context.Context, write agentapi.FileWrite, content io.Reader) (written agentapi.FileWritten, err error) {
	query := url.Values{"path": {write.Path}, "mode": {string(write.Mode)}, "if_sha256": {write.IfSHA256}}
	response, err := c.Do(ctx, http.MethodPost, agentapi.FileWritePath+"?"+query.Encode(), nil, content)
	if err != nil {
		return written, err
	}
	defer response.Body.Close()
	if err := json.NewDecoder(response.Body).Decode(&written); err != nil {
		return written, fmt.Errorf("the file was written, but the gateway's reply broke off: %w", err)
	}
	return written, nil
}

// JudgeWrite returns an [*Error] if the policy refuses a write on the agent's own machine.
func (c *Client) JudgeWrite(ctx context.Context, write agentapi.LocalWrite) (agentapi.Judged, error) {
	return Call[agentapi.Judged](ctx, c, agentapi.LocalWritePath, write)
}

// RequestGrant asks a person for access, and waits for the answer as a held call does.
func (c *Client) RequestGrant(ctx context.Context, request agentapi.GrantRequest) (agentapi.Granted, error) {
	return Call[agentapi.Granted](ctx, c, agentapi.GrantRequestPath, request)
}

// ReadWhole gives use each reply that it takes to read all that is asked for.
func (c *Client) ReadWhole(ctx context.Context, read agentapi.FileRead, use func(agentapi.FileContent) error) error {
	var first agentapi.FileContent
	for n := 0; ; n++ {
		part, err := c.ReadFile(ctx, read)
		if err != nil {
			return err
		}
		if n == 0 {
			first = part
		} else if part.Size <= first.Size && !part.Modified.Equal(first.Modified) { // a log may grow
			return fmt.Errorf("%s changed while it was being read; read it again", read.Path)
		}
		if err := use(part); err != nil || !part.Truncated {
			return err
		}
		if read.Offset += int64(len(part.Content)); read.Length > 0 {
			read.Length -= int64(len(part.Content))
		}
	}
}
