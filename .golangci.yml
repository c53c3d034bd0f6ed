version: "2"

linters:
  default: none
  enable:
    - bodyclose
    - depguard
    - errcheck
    - errorlint
    - gochecknoinits
    - gosec
    - govet
    - ineffassign
    - misspell
    - nolintlint
    - staticcheck
    - unconvert
    - unused
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    gosec:
      excludes:
        - G104 # errcheck reports the same, more exactly
        - G204 # programs and files are named by the operator or the test,
        - G304 # never by an agent
        - G702 # the same, found by taint analysis
        - G703
    depguard:
      # The import directions of docs/architecture.md. In lax mode the longest
      # matching prefix wins, so each rule denies the module and allows parts.
      rules:
        policy:
          list-mode: lax
          files: ["${base-path}/policy/**", "!$test"]
          deny: &module
            - pkg: github.com/wirelatch/wirelatch
              desc: see the import directions in docs/architecture.md
        parsers:
          list-mode: lax
          files: ["${base-path}/parsers/**", "!$test"]
          deny: *module
          allow:
            - github.com/wirelatch/wirelatch/policy
            - github.com/wirelatch/wirelatch/parsers
        credentials:
          list-mode: lax
          files: ["${base-path}/credentials/**", "!$test"]
          deny: *module
          allow:
            - github.com/wirelatch/wirelatch/policy
            - github.com/wirelatch/wirelatch/internal
            - github.com/wirelatch/wirelatch/credentials
        approvals:
          list-mode: lax
          files: ["${base-path}/approvals/**", "!$test"]
          deny: *module
          allow:
            - github.com/wirelatch/wirelatch/policy
            - github.com/wirelatch/wirelatch/internal
            - github.com/wirelatch/wirelatch/approvals
        audit:
          list-mode: lax
          files: ["${base-path}/audit/**", "!$test"]
          deny: *module
          allow:
            - github.com/wirelatch/wirelatch/policy
            - github.com/wirelatch/wirelatch/internal
        gateway:
          list-mode: lax
          files: ["${base-path}/gateway/*.go", "!$test"]
          deny: *module
          allow:
            - github.com/wirelatch/wirelatch/policy
            - github.com/wirelatch/wirelatch/internal
            - github.com/wirelatch/wirelatch/credentials
            - github.com/wirelatch/wirelatch/approvals
            - github.com/wirelatch/wirelatch/audit
        protocols:
          list-mode: lax
          files: ["${base-path}/gateway/*/**", "!$test"]
          deny: *module
          allow:
            - github.com/wirelatch/wirelatch/policy
            - github.com/wirelatch/wirelatch/internal
            - github.com/wirelatch/wirelatch/credentials
            - github.com/wirelatch/wirelatch/parsers
            - github.com/wirelatch/wirelatch/gateway
            - github.com/wirelatch/wirelatch/resources
        console:
          list-mode: lax
          files: ["${base-path}/console/**", "!$test"]
          deny: *module
          allow:
            - github.com/wirelatch/wirelatch/policy
            - github.com/wirelatch/wirelatch/internal
            - github.com/wirelatch/wirelatch/credentials
            - github.com/wirelatch/wirelatch/approvals
            - github.com/wirelatch/wirelatch/audit
            - github.com/wirelatch/wirelatch/gateway$
        resources:
          list-mode: lax
          files: ["${base-path}/resources/**", "!$test"]
          deny: *module
          allow:
            - github.com/wirelatch/wirelatch/policy
            - github.com/wirelatch/wirelatch/internal
            - github.com/wirelatch/wirelatch/parsers
            - github.com/wirelatch/wirelatch/credentials
            - github.com/wirelatch/wirelatch/resources
        agent:
          list-mode: lax
          files: ["${base-path}/agent/**", "!$test"]
          deny: *module
          allow:
            - github.com/wirelatch/wirelatch/policy
            - github.com/wirelatch/wirelatch/internal
            - github.com/wirelatch/wirelatch/agent
        leaves:
          list-mode: lax
          files: ["$all"]
          deny:
            - pkg: github.com/wirelatch/wirelatch/bench
              desc: never imported
            - pkg: github.com/wirelatch/wirelatch/e2e
              desc: never imported
            - pkg: github.com/wirelatch/wirelatch/examples
              desc: never imported
            - pkg: github.com/wirelatch/wirelatch/fuzz
              desc: never imported
  exclusions:
    presets:
      - std-error-handling
    rules:
      - path: _test\.go
        linters: [gosec]
        text: "G70[45]" # tests' own servers echo requests, and their clients dial them

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
