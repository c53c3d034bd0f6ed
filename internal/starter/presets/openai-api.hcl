# An agent that calls OpenAI's API without holding the key. It may use three
# models, and no tool that runs on the provider's side.

agent "coder" {}

credential "token" "openai" {
  secret   = env("OPENAI_API_KEY")
  variable = "OPENAI_API_KEY"
}

endpoint "http" "openai" {
  hosts      = ["api.openai.com"]
  credential = credential.openai
}

allow "openai-models" {
  endpoints = [endpoint.openai]
  verbs     = ["get"]
  targets   = ["/v1/models/**"]
}

allow "openai-calls" {
  endpoints = [endpoint.openai]
  verbs     = ["post"]
  targets   = ["/v1/responses", "/v1/chat/completions", "/v1/embeddings"]
  require   = contains(["gpt-5", "gpt-5-mini", "text-embedding-3-small"], http.body.model)
}

deny "openai-hosted-tools" {
  endpoints = [endpoint.openai]
  verbs     = ["post"]
  when      = http.body.web_search_options != null || anytrue([for tool in http.body.tools : !contains(["function", "custom"], tool.type)])
  reason    = "Web search and remote MCP would reach hosts that the gateway does not see"
}

deny "openai-content-by-url" {
  endpoints = [endpoint.openai]
  verbs     = ["post"]
  when      = anytrue([for keys in ["image_url", "image_url.url", "file_url"] : !alltrue([for url in findstrings(http.body, keys) : startswith(url, "data:")])])
  reason    = "The provider would fetch it from a host that the gateway does not see; send the content itself"
}

test "OpenAI's models can be listed" {
  agent    = agent.coder
  endpoint = endpoint.openai
  request  = "GET /v1/models"
  verdict  = "allow"
}

test "a call with the agent's own tools runs" {
  agent    = agent.coder
  endpoint = endpoint.openai
  request  = "POST /v1/responses"
  headers  = ["Content-Type: application/json"]
  body     = <<-JSON
    {"model": "gpt-5-mini", "input": "Hello", "tools": [{"type": "function", "name": "read_file"}]}
  JSON
  verdict  = "allow"
}

test "a model that is not listed is denied" {
  agent    = agent.coder
  endpoint = endpoint.openai
  request  = "POST /v1/responses"
  headers  = ["Content-Type: application/json"]
  body     = <<-JSON
    {"model": "another", "input": "Hello"}
  JSON
  rule     = "openai-calls"
  verdict  = "deny"
}

test "remote MCP is denied" {
  agent    = agent.coder
  endpoint = endpoint.openai
  request  = "POST /v1/responses"
  headers  = ["Content-Type: application/json"]
  body     = <<-JSON
    {"model": "gpt-5-mini", "input": "Hello", "tools": [{"type": "mcp"}]}
  JSON
  rule     = "openai-hosted-tools"
  verdict  = "deny"
}

test "an image by URL is denied" {
  agent    = agent.coder
  endpoint = endpoint.openai
  request  = "POST /v1/chat/completions"
  headers  = ["Content-Type: application/json"]
  body     = <<-JSON
    {"model": "gpt-5", "messages": [{"content": [{"type": "image_url", "image_url": {"url": "https://example.com/a"}}]}]}
  JSON
  rule     = "openai-content-by-url"
  verdict  = "deny"
}

test "a file by URL is denied" {
  agent    = agent.coder
  endpoint = endpoint.openai
  request  = "POST /v1/responses"
  headers  = ["Content-Type: application/json"]
  body     = <<-JSON
    {"model": "gpt-5", "input": [{"content": [{"type": "input_file", "file_url": "https://example.com/a"}]}]}
  JSON
  rule     = "openai-content-by-url"
  verdict  = "deny"
}

test "an image itself is sent" {
  agent    = agent.coder
  endpoint = endpoint.openai
  request  = "POST /v1/responses"
  headers  = ["Content-Type: application/json"]
  body     = <<-JSON
    {"model": "gpt-5", "input": [{"content": [{"type": "input_image", "image_url": "data:image/png;base64,AAAA"}]}]}
  JSON
  verdict  = "allow"
}
