package server

import (
	"context"
	"errors"
	"log/slog"

	"github.com/wirelatch/wirelatch/console"
	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/internal/access"
	"github.com/wirelatch/wirelatch/internal/config"
)

// WhileIdle answers the operator API alone while command runs, so that what
// changes a gateway's state works the same when none is running.
func WhileIdle(ctx context.Context, cfg *config.Config, log *slog.Logger, command func() error) (err error) {
	s, parts := &Server{}, gateway.Parts{Log: log}
	defer func() { err = errors.Join(err, s.close()) }()
	if err := s.lockStateDir(cfg.Gateway); err != nil {
		return err
	}
	if err := s.openState(ctx, cfg.Gateway, &parts); err != nil {
		return err
	}
	gate, err := gateway.Idle(ctx, cfg, parts)
	if err != nil {
		return err
	}
	listener, err := console.Listen(cfg.Gateway.StateDir)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	served := make(chan error)
	go func() { served <- console.Serve(ctx, gate, nil, listener) }()
	err = command()
	stop()
	return errors.Join(err, <-served)
}

// MoveState is [access.Move], while no gateway runs.
func MoveState(ctx context.Context, settings config.Settings) (_ access.Moved, err error) {
	s := &Server{}
	defer func() { err = errors.Join(err, s.close()) }()
	if err := s.lockStateDir(settings); err != nil {
		return access.Moved{}, err
	}
	return access.Move(ctx, settings)
}
