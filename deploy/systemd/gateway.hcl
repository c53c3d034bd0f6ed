# Put your policy in other .hcl files in this folder, and secrets in secrets/.
# After a change to this block, run: systemctl restart wirelatch

gateway {
  state_dir = "/var/lib/wirelatch"
  monitor   = "127.0.0.1:6489"

  # For agents on other machines, who then connect with TLS:
  # postgres  = "0.0.0.0:6432"
  # proxy     = "0.0.0.0:6480"
  # advertise = "wirelatch.example.com"
}
