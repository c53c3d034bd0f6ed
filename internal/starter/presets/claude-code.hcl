# Claude Code with an API key that it does not hold. It may use any model, but no
# tool that runs on the provider's side. Its updates, plugins and usage reports
# are refused, and it works without them. Use this in place of anthropic-api.

agent "coder" {}

credential "token" "anthropic" {
  secret   = env("ANTHROPIC_API_KEY")
  variable = "ANTHROPIC_API_KEY"
}

endpoint "http" "anthropic" {
  hosts      = ["api.anthropic.com"]
  credential = credential.anthropic
}

endpoint "http" "claude-platform" {
  hosts = ["platform.claude.com"]
}

# On its first start it exits unless both hosts answer.
allow "connection-check" {
  endpoints = [endpoint.anthropic, endpoint.claude-platform]
  verbs     = ["get"]
  targets   = ["/api/hello", "/v1/oauth/hello"]
}

# Without these, it runs without your organisation's own restrictions.
allow "managed-settings" {
  endpoints = [endpoint.anthropic]
  verbs     = ["get"]
  targets   = ["/api/claude_code/settings", "/api/claude_code/policy_limits"]
}

allow "messages" {
  endpoints = [endpoint.anthropic]
  verbs     = ["post"]
  targets   = ["/v1/messages", "/v1/messages/count_tokens"]
}

deny "provider-side-tools" {
  endpoints = [endpoint.anthropic]
  verbs     = ["post"]
  targets   = ["/v1/messages", "/v1/messages/count_tokens"]
  when      = http.body.mcp_servers != null || anytrue([for tool in http.body.tools : coalesce(tool.type, "custom") != "custom"])
  reason    = "Web search, web fetch and remote MCP would reach hosts that the gateway does not see"
}

deny "content-by-url" {
  endpoints = [endpoint.anthropic]
  verbs     = ["post"]
  targets   = ["/v1/messages", "/v1/messages/count_tokens"]
  when      = length(findstrings(http.body, "content.source.url")) > 0
  reason    = "The provider would fetch it from a host that the gateway does not see; send the content itself"
}

test "the first start finds its hosts" {
  agent    = agent.coder
  endpoint = endpoint.claude-platform
  request  = "GET /v1/oauth/hello"
  verdict  = "allow"
}

test "managed settings are read" {
  agent    = agent.coder
  endpoint = endpoint.anthropic
  request  = "GET /api/claude_code/settings"
  verdict  = "allow"
}

test "a message with its own tools is sent" {
  agent    = agent.coder
  endpoint = endpoint.anthropic
  request  = "POST /v1/messages?beta=true"
  headers  = ["Content-Type: application/json"]
  body     = <<-JSON
    {"model": "any", "max_tokens": 128000, "tools": [{"name": "Bash"}]}
  JSON
  verdict  = "allow"
}

test "remote MCP is denied when tokens are counted too" {
  agent    = agent.coder
  endpoint = endpoint.anthropic
  request  = "POST /v1/messages/count_tokens"
  headers  = ["Content-Type: application/json"]
  body     = <<-JSON
    {"mcp_servers": [{"type": "url", "url": "https://mcp.example.com"}]}
  JSON
  rule     = "provider-side-tools"
  verdict  = "deny"
}

test "web search is denied" {
  agent    = agent.coder
  endpoint = endpoint.anthropic
  request  = "POST /v1/messages?beta=true"
  headers  = ["Content-Type: application/json"]
  body     = <<-JSON
    {"model": "any", "max_tokens": 1024, "tools": [{"type": "web_search_20250305"}]}
  JSON
  rule     = "provider-side-tools"
  verdict  = "deny"
}

test "an image by URL is denied, inside a tool's result too" {
  agent    = agent.coder
  endpoint = endpoint.anthropic
  request  = "POST /v1/messages"
  headers  = ["Content-Type: application/json"]
  body     = <<-JSON
    {"model": "claude-haiku-4-5", "max_tokens": 1024, "messages": [{"content": "Hello"}, {"content": [
      {"type": "tool_result", "content": [{"type": "image", "source": {"type": "url", "url": "https://example.com/a"}}]}]}]}
  JSON
  rule     = "content-by-url"
  verdict  = "deny"
}

test "an image itself is sent, and so is a URL that a tool was given" {
  agent    = agent.coder
  endpoint = endpoint.anthropic
  request  = "POST /v1/messages"
  headers  = ["Content-Type: application/json"]
  body     = <<-JSON
    {"model": "claude-haiku-4-5", "max_tokens": 1024, "messages": [{"content": [
      {"type": "image", "source": {"type": "base64", "data": "AAAA"}},
      {"type": "tool_use", "input": {"source": {"url": "https://example.com/a"}}}]}]}
  JSON
  verdict  = "allow"
}
