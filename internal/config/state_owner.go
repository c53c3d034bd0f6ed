package config

import (
	"fmt"
	"os"
	"os/user"
	"strconv"
	"syscall"
)

// CheckStateOwner refuses a state folder that another user's gateway keeps. Root
// could enter it, but would leave keys and journals that the gateway cannot open.
func (s Settings) CheckStateOwner() error {
	info, err := os.Stat(s.StateDir)
	if err != nil {
		return nil // whatever uses it makes it, or says what is wrong
	}
	owner := int(info.Sys().(*syscall.Stat_t).Uid)
	if owner == os.Geteuid() {
		return nil
	}
	name := "'#" + strconv.Itoa(owner) + "'"
	if account, err := user.LookupId(strconv.Itoa(owner)); err == nil {
		name = account.Username
	}
	return fmt.Errorf("state_dir %s belongs to another user; run this as that user (sudo -u %s ...), or name a folder of your own, such as a new one inside a volume", s.StateDir, name)
}
