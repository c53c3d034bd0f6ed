package access

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/wirelatch/wirelatch/credentials"
	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/internal/store"
)

// Open opens the state that the settings name. The caller closes its DB.
func Open(ctx context.Context, settings config.Settings) (s Store, err error) {
	if err := settings.MakeStateDir(); err != nil {
		return s, err
	}
	if settings.Shared == nil {
		s.Keys = credentials.Folder(settings.StateDir)
		s.DB, err = store.Open(ctx, settings.StateDir)
	} else if _, missing := os.Stat(filepath.Join(settings.StateDir, store.File)); missing == nil {
		err = fmt.Errorf("state is set, but %s holds a single gateway's state, whose stops and revocations would be left behind; "+
			"run `wirelatch state move`, or name an empty state_dir", settings.StateDir)
	} else if s.Replica, s.Keys, err = connect(ctx, settings.Shared); err == nil {
		s.DB = s.Replica.DB
	}
	if err != nil {
		return s, err
	}
	if s.Signer, err = credentials.LoadSigner(s.Keys); err != nil {
		err = errors.Join(err, s.DB.Close())
	}
	return s, err
}

func connect(ctx context.Context, shared *config.SharedState) (_ *store.Replica, keys sharedKeys, _ error) {
	var keeper credentials.Keeper
	address, err := keeper.Read(ctx, shared.URL)
	if err != nil {
		return nil, keys, fmt.Errorf("state: %w", err)
	}
	stateKey, err := keeper.Read(ctx, shared.Key)
	if err != nil {
		return nil, keys, fmt.Errorf("state_key: %w", err)
	}
	if keys, err = newSharedKeys(stateKey.Reveal()); err != nil {
		return nil, keys, err
	}
	replica, err := store.Connect(ctx, address.Reveal())
	if err == nil {
		keys.db = replica.DB
	}
	return replica, keys, err
}

// With opens the store for one use, whether or not a gateway has it open. It is
// for reading and for minting: any other change must go through the gateway.
func With[T any](ctx context.Context, settings config.Settings, use func(Store, context.Context) (T, error)) (result T, err error) {
	s, err := Open(ctx, settings)
	if err != nil {
		return result, err
	}
	result, err = use(s, ctx)
	return result, errors.Join(err, s.DB.Close())
}

// Moved is what [Move] has done.
type Moved struct {
	Rows, Keys int
	Backup     string // the folder that the old files are in now
}

// Move takes a single gateway's state and keys into the shared database, which must
// be empty. The caller must hold the state folder's lock.
func Move(ctx context.Context, settings config.Settings) (moved Moved, _ error) {
	dir := settings.StateDir
	if settings.Shared == nil {
		return moved, errors.New("there is nowhere to move to; set state and state_key in the gateway block first")
	}
	if _, err := os.Stat(filepath.Join(dir, store.File)); err != nil {
		return moved, fmt.Errorf("there is no state to move: %w", err)
	}
	replica, keys, err := connect(ctx, settings.Shared)
	if err != nil {
		return moved, err
	}
	defer replica.DB.Close()
	sealed := map[string][]byte{}
	refreshTokens, _ := fs.Glob(os.DirFS(dir), credentials.RefreshTokens+"/[^.]*") // it fails only for a bad pattern
	for _, name := range append(credentials.KeyNames(), refreshTokens...) {
		content, err := credentials.Folder(dir).Load(name, func() ([]byte, error) { return nil, fs.ErrNotExist })
		if err == nil {
			sealed[name] = keys.seal(name, content)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return moved, err
		}
	}
	local, err := store.Open(ctx, dir)
	if err != nil {
		return moved, err
	}
	moved.Rows, err = replica.Fill(ctx, local, sealed)
	if err := errors.Join(err, local.Close()); err != nil {
		return moved, err
	}
	moved.Keys = len(sealed)
	if moved.Backup, err = setAside(dir); err != nil {
		err = fmt.Errorf("the state has been copied, but its old files remain; take %s and *.key out of %s: %w", store.File, dir, err)
	}
	return moved, err
}

// MovedPrefix begins the name of the folder that keeps a moved state's old files.
const MovedPrefix = "moved-"

// setAside keeps a gateway from ever starting on files that no longer hear of revocations.
func setAside(dir string) (string, error) {
	backup, err := os.MkdirTemp(dir, MovedPrefix)
	if err != nil {
		return "", err
	}
	for _, name := range append(credentials.KeyNames(), credentials.RefreshTokens, store.File+"-wal", store.File+"-shm", store.File) {
		if err := os.Rename(filepath.Join(dir, name), filepath.Join(backup, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
	}
	return backup, nil
}
