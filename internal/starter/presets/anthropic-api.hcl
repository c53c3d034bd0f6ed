# An agent that calls Anthropic's Messages API without holding the key. It may
# use two models, with bounded output and no tool that runs on the provider's
# side. A person approves batches.

agent "coder" {}

credential "token" "anthropic" {
  secret   = env("ANTHROPIC_API_KEY")
  variable = "ANTHROPIC_API_KEY"
}

endpoint "http" "anthropic" {
  hosts      = ["api.anthropic.com"]
  credential = credential.anthropic
}

allow "list-models" {
  endpoints = [endpoint.anthropic]
  verbs     = ["get"]
  targets   = ["/v1/models/**"]
}

allow "count-tokens" {
  endpoints = [endpoint.anthropic]
  verbs     = ["post"]
  targets   = ["/v1/messages/count_tokens"]
}

allow "messages" {
  endpoints = [endpoint.anthropic]
  verbs     = ["post"]
  targets   = ["/v1/messages"]
  require   = contains(["claude-sonnet-4-5", "claude-haiku-4-5"], http.body.model) && http.body.max_tokens <= 32000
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

hold "batches" {
  endpoints = [endpoint.anthropic]
  verbs     = ["post"]
  targets   = ["/v1/messages/batches"]
  reason    = "A batch can run up a large bill"
}

test "models can be listed" {
  agent    = agent.coder
  endpoint = endpoint.anthropic
  request  = "GET /v1/models"
  verdict  = "allow"
}

test "tokens can be counted" {
  agent    = agent.coder
  endpoint = endpoint.anthropic
  request  = "POST /v1/messages/count_tokens"
  verdict  = "allow"
}

test "a message is sent" {
  agent    = agent.coder
  endpoint = endpoint.anthropic
  request  = "POST /v1/messages"
  headers  = ["Content-Type: application/json"]
  body     = <<-JSON
    {"model": "claude-haiku-4-5", "max_tokens": 1024}
  JSON
  verdict  = "allow"
}

test "another model is denied" {
  agent    = agent.coder
  endpoint = endpoint.anthropic
  request  = "POST /v1/messages"
  headers  = ["Content-Type: application/json"]
  body     = <<-JSON
    {"model": "another", "max_tokens": 1024}
  JSON
  rule     = "messages"
  verdict  = "deny"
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
  request  = "POST /v1/messages"
  headers  = ["Content-Type: application/json"]
  body     = <<-JSON
    {"model": "claude-haiku-4-5", "max_tokens": 1024, "tools": [{"type": "web_search_20250305"}]}
  JSON
  rule     = "provider-side-tools"
  verdict  = "deny"
}

test "a batch waits" {
  agent    = agent.coder
  endpoint = endpoint.anthropic
  request  = "POST /v1/messages/batches"
  verdict  = "hold"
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
