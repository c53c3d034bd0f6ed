# Paste this at https://api.slack.com/apps, under Create New App, From a manifest.
# It uses Socket Mode. For signed HTTP requests instead, see docs/slack.md.
display_information:
  name: Wirelatch
  description: Approve or deny what AI agents ask to do
  background_color: "#1f2937"
features:
  bot_user:
    display_name: Wirelatch
    always_online: false
  slash_commands:
    - command: /wirelatch
      description: Pause, stop or resume agents
      usage_hint: pause|stop|resume [agent]
      should_escape: false
oauth_config:
  scopes:
    bot:
      - chat:write # cards, and replies that only one person sees
      - commands # /wirelatch
      - usergroups:read # who is in a listed group
      - channels:history # whether a card arrived, when Slack's reply was lost
      - groups:history # the same in a private channel
settings:
  interactivity:
    is_enabled: true
  socket_mode_enabled: true
  org_deploy_enabled: false
  token_rotation_enabled: false
