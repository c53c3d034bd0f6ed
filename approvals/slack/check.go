package slack

import (
	"context"
	"fmt"

	"github.com/slack-go/slack"
)

// Check tries each token, the channel and the groups, and says what it found. The
// secrets are by attribute. It posts nothing, and opens no socket that could take a
// click away from a running gateway.
func (a *Approver) Check(ctx context.Context, secrets map[string]string) (string, error) {
	client, err := a.Client()
	if err != nil {
		return "", err
	}
	api := slack.New(secrets[BotToken], slack.OptionAppLevelToken(secrets[AppToken]), slack.OptionAPIURL(a.APIURL), slack.OptionHTTPClient(client))
	self, err := api.AuthTestContext(ctx)
	if err != nil {
		return "", fmt.Errorf("signing in with %s: %w", BotToken, explain(err))
	}
	if self.BotID == "" {
		return "", fmt.Errorf("%s is not that of a bot; it should start with xoxb-", BotToken)
	}
	if _, err := api.GetConversationHistoryContext(ctx, &slack.GetConversationHistoryParameters{ChannelID: a.Channel, Limit: 1}); err != nil {
		return "", fmt.Errorf("reading channel %s: %w", a.Channel, explain(err))
	}
	for _, id := range a.Groups {
		if _, err := api.GetUserGroupMembersContext(ctx, id); err != nil {
			return "", fmt.Errorf("listing group %s: %w", id, explain(err))
		}
	}
	if a.Listen == "" {
		if _, _, err := api.StartSocketModeContext(ctx); err != nil {
			return "", fmt.Errorf("asking for Socket Mode with %s: %w", AppToken, explain(err))
		}
	}
	return fmt.Sprintf("signs in to Slack, and is in channel %s", a.Channel), nil
}
