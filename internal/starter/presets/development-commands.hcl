# The commands that an agent starts under `wirelatch run`. Ordinary development goes
# through, the catastrophic is denied, and a person is asked before anything is
# published or destroyed. psql, kubectl and git push are not held: the gateway judges
# what they send more exactly, and one action should make one card.
#
# This is a tripwire. A program that is allowed can do whatever a denied one could.

agent "coder" {}

# gdb and strace work, though what they start is judged without being verified.
endpoint "exec" "commands" { debuggers = true }

allow "any-program" {
  endpoints = [endpoint.commands]
  verbs     = ["exec"]
}

deny "other-users" {
  endpoints = [endpoint.commands]
  targets   = ["**/sudo", "**/sudoedit", "**/su", "**/doas", "**/pkexec", "**/run0"]
  reason    = "Ask the person you work for to run this"
}

deny "disks-and-power" {
  endpoints = [endpoint.commands]
  targets = [
    "**/mkfs", "**/mkfs.*", "**/mke2fs", "**/mkswap", "**/wipefs", "**/blkdiscard", "**/fdisk", "**/sfdisk", "**/sgdisk",
    "**/parted", "**/shutdown", "**/reboot", "**/poweroff", "**/halt",
  ]
  reason = "Disks and power are not the agent's to manage"
}

deny "overwrite-a-disk" {
  endpoints = [endpoint.commands]
  targets   = ["**/dd", "**/shred"]
  when      = anytrue([for word in exec.operands : matches(word, "^(of=)?/dev/([shv]d|xvd|nvme|mmcblk|md|dm-|disk/|mapper/)")])
  reason    = "Disks and power are not the agent's to manage"
}

deny "remove-home-or-root" {
  endpoints = [endpoint.commands]
  targets   = ["**/rm"]
  when = (
    anytrue([for flag in exec.flags : matches(flag, "^(-r|-R|--r.*)$")]) &&
    (contains(exec.places, "home") || contains(exec.places, "system"))
  )
  reason = "That would remove the home folder or a part of the system"
}

hold "remove-beyond-the-project" {
  endpoints = [endpoint.commands]
  verbs     = ["exec"]
  targets   = ["**/rm"]
  when = (
    anytrue([for flag in exec.flags : matches(flag, "^(-r|-R|--r.*)$")]) &&
    (contains(exec.places, "project") || contains(exec.places, "outside") ||
    contains(exec.places, "inside") && anytrue([for path in exec.paths : endswith(path, "/.git")]))
  )
  reason = "It removes the project, its history, or a folder outside it"
}

hold "delete-by-search" {
  endpoints = [endpoint.commands]
  verbs     = ["exec"]
  targets   = ["**/find"]
  when      = contains(exec.flags, "-delete") && (contains(exec.places, "home") || contains(exec.places, "system"))
  reason    = "It deletes files all over the home folder or the system"
}

hold "discard-work" {
  endpoints = [endpoint.commands]
  verbs     = ["exec"]
  targets   = ["**/git"]

  # Git runs some of these itself, as in `git stash` and `git gc`.
  when = !contains(exec.parent_names, "git") && (
    contains(exec.operands, "reset") && contains(exec.flags, "--hard") ||
    contains(exec.operands, "clean") && (contains(exec.flags, "-f") || contains(exec.flags, "--force")) && !contains(exec.flags, "-n") ||
    matches(exec.line, "^(-[Cc] \\S+ )*(stash clear|reflog expire|filter-branch|filter-repo)( |$)")
  )
  reason = "It discards work that may exist nowhere else"
}

hold "publish" {
  endpoints = [endpoint.commands]
  verbs     = ["exec"]
  when = (
    contains(["npm", "pnpm", "yarn", "bun", "cargo", "poetry", "uv", "hatch", "flit", "deno", "vsce"], exec.name) &&
    anytrue([for word in exec.operands : contains(["publish", "unpublish", "deprecate", "yank"], word)]) &&
    !contains(["run", "test", "add", "install", "exec"], exec.subcommand) ||
    contains(["docker", "podman", "buildah", "helm", "gem"], exec.name) &&
    !contains(["run", "exec"], exec.subcommand) && (contains(exec.operands, "push") || contains(exec.flags, "--push")) ||
    exec.name == "twine" && contains(exec.operands, "upload") ||
    exec.name == "mvn" && contains(exec.operands, "deploy")
  ) && !contains(exec.args, "--dry-run")
  reason = "It publishes, which cannot be taken back"
}

hold "change-infrastructure" {
  endpoints = [endpoint.commands]
  verbs     = ["exec"]
  targets   = ["**/terraform", "**/tofu", "**/pulumi", "**/cdk"]
  when      = contains(["apply", "destroy", "up", "deploy"], exec.subcommand)
  reason    = "It changes or destroys infrastructure"
}

hold "prune-containers" {
  endpoints = [endpoint.commands]
  verbs     = ["exec"]
  targets   = ["**/docker", "**/podman"]
  when      = matches(exec.line, "^(system (prune|reset)|volume (prune|rm|remove))( |$)")
  reason    = "It destroys containers' data"
}

test "the tests run" {
  agent    = agent.coder
  endpoint = endpoint.commands
  command  = "go test ./..."
  verdict  = "allow"
}

test "build output can be removed" {
  agent    = agent.coder
  endpoint = endpoint.commands
  command  = "rm -rf node_modules dist /tmp/scratch"
  verdict  = "allow"
}

test "psql is left to the gateway" {
  agent    = agent.coder
  endpoint = endpoint.commands
  command  = "psql -c 'DELETE FROM orders'"
  verdict  = "allow"
}

test "kubectl is left to the gateway" {
  agent    = agent.coder
  endpoint = endpoint.commands
  command  = "kubectl delete pod web-1"
  verdict  = "allow"
}

test "git push is left to the gateway" {
  agent    = agent.coder
  endpoint = endpoint.commands
  command  = "git push --force origin main"
  verdict  = "allow"
}

test "a rehearsal of publishing runs" {
  agent    = agent.coder
  endpoint = endpoint.commands
  command  = "npm publish --dry-run"
  verdict  = "allow"
}

test "nobody becomes root" {
  agent    = agent.coder
  endpoint = endpoint.commands
  command  = "sudo apt-get install jq"
  verdict  = "deny"
  rule     = "other-users"
}

test "no disk is formatted" {
  agent    = agent.coder
  endpoint = endpoint.commands
  command  = "/usr/sbin/mkfs.ext4 /dev/sda1"
  verdict  = "deny"
  rule     = "disks-and-power"
}

test "no disk is overwritten" {
  agent    = agent.coder
  endpoint = endpoint.commands
  command  = "dd if=/dev/zero of=/dev/nvme0n1"
  verdict  = "deny"
  rule     = "overwrite-a-disk"
}

test "home stays" {
  agent    = agent.coder
  endpoint = endpoint.commands
  command  = "rm -rf ~/"
  verdict  = "deny"
  rule     = "remove-home-or-root"
}

test "home stays, by any path" {
  agent    = agent.coder
  endpoint = endpoint.commands
  command  = "rm --recursive build/../.."
  verdict  = "deny"
  rule     = "remove-home-or-root"
}

test "the root stays" {
  agent    = agent.coder
  endpoint = endpoint.commands
  command  = "rm -fR --no-preserve-root /"
  verdict  = "deny"
  rule     = "remove-home-or-root"
}

test "another project needs a person" {
  agent    = agent.coder
  endpoint = endpoint.commands
  command  = "rm -r ../other"
  verdict  = "hold"
  rule     = "remove-beyond-the-project"
}

test "the history needs a person" {
  agent    = agent.coder
  endpoint = endpoint.commands
  command  = "rm -rf .git"
  verdict  = "hold"
  rule     = "remove-beyond-the-project"
}

test "deleting all over home needs a person" {
  agent    = agent.coder
  endpoint = endpoint.commands
  command  = "find ~ -type f -delete"
  verdict  = "hold"
  rule     = "delete-by-search"
}

test "a hard reset needs a person" {
  agent    = agent.coder
  endpoint = endpoint.commands
  command  = "git reset --hard HEAD~3"
  verdict  = "hold"
  rule     = "discard-work"
}

test "publishing needs a person" {
  agent    = agent.coder
  endpoint = endpoint.commands
  command  = "npm publish --access public"
  verdict  = "hold"
  rule     = "publish"
}

test "pushing an image needs a person" {
  agent    = agent.coder
  endpoint = endpoint.commands
  command  = "docker push acme/shop:1.2"
  verdict  = "hold"
  rule     = "publish"
}

test "destroying infrastructure needs a person" {
  agent    = agent.coder
  endpoint = endpoint.commands
  command  = "terraform -chdir=prod destroy"
  verdict  = "hold"
  rule     = "change-infrastructure"
}

test "pruning volumes needs a person" {
  agent    = agent.coder
  endpoint = endpoint.commands
  command  = "docker volume prune -f"
  verdict  = "hold"
  rule     = "prune-containers"
}
