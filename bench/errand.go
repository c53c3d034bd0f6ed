package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// errandVariable tells this program to run the errand that it holds, as JSON.
const errandVariable = "WIRELATCH_BENCH_ERRAND"

// An errand is one measurement, which this program takes on another machine's network.
type errand struct {
	Work     string // copyWork, holdWork, or that of one of the httpsLoads
	Duration time.Duration

	Database                 string
	Flag                     string // a file that holdWork creates once it is connected, and waits to see removed
	Base, Dial, Roots, Token string
}

// A remoteWay is a machine, and how its clients reach the servers.
type remoteWay struct {
	databaseWay
	at     place
	errand errand
}

const holdWork = "hold connections"

func (b *bench) sendErrand(ctx context.Context, way remoteWay, work string) (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	way.errand.Work, way.errand.Duration, way.errand.Database = work, b.duration, way.url
	description, _ := json.Marshal(way.errand) // only strings and numbers
	return way.at(ctx, errandVariable+`=$1 "$2"`, string(description), self)
}

func (b *bench) errandRoute(way remoteWay, work string) route {
	return route{way.name, func(ctx context.Context) (rate float64, _ error) {
		output, err := b.sendErrand(ctx, way, work)
		if err == nil {
			_, err = fmt.Sscan(output, &rate)
		}
		return rate, err
	}}
}

// holdRemotely is [databaseWay.hold] on the way's machine.
func (b *bench) holdRemotely(ctx context.Context, way remoteWay, whileOpen func()) error {
	dir, err := b.tempDir(nil)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	way.errand.Flag = filepath.Join(dir, "open")
	ended := make(chan error, 1)
	go func() {
		_, err := b.sendErrand(ctx, way, holdWork)
		ended <- err
	}()
	for !exists(way.errand.Flag) {
		select {
		case err := <-ended:
			return err
		case <-time.After(pollInterval):
		}
	}
	whileOpen()
	return errors.Join(os.Remove(way.errand.Flag), <-ended)
}

const pollInterval = 20 * time.Millisecond

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func runErrand(ctx context.Context, description string) error {
	var e errand
	if err := json.Unmarshal([]byte(description), &e); err != nil {
		return err
	}
	if e.Work == holdWork {
		var flagErr error
		err := databaseWay{url: e.Database}.hold(ctx, func() {
			for flagErr = os.WriteFile(e.Flag, nil, 0o600); exists(e.Flag); {
				time.Sleep(pollInterval)
			}
		})
		return errors.Join(err, flagErr)
	}
	b := &bench{duration: e.Duration}
	measure := func(ctx context.Context) (float64, error) { return b.copyOut(ctx, databaseWay{url: e.Database}) }
	loads := httpsLoads()
	if i := slices.IndexFunc(loads, func(l load) bool { return l.work == e.Work }); i >= 0 {
		roots, err := readRoots(e.Roots)
		if err != nil {
			return err
		}
		measure = b.httpRoute(loads[i], httpWay{base: e.Base, dial: e.Dial, roots: roots, token: e.Token}).measure
	}
	rate, err := measure(ctx)
	if err == nil {
		fmt.Println(rate)
	}
	return err
}
