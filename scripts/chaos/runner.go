//go:build linux

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/syncengine/sync-engine/engine/store"
	"github.com/syncengine/sync-engine/internal/testkit/pgtest"
	"github.com/syncengine/sync-engine/internal/testkit/simcheck"
	"github.com/syncengine/sync-engine/internal/testkit/stallproxy"
	"github.com/syncengine/sync-engine/internal/testkit/stripesim"
	"github.com/syncengine/sync-engine/internal/testkit/testtool"
	"github.com/syncengine/sync-engine/protocol"
	"github.com/syncengine/sync-engine/scripts/internal/rig"
)

// The binaries.
const (
	engine      = "engine"
	source      = "source-stripe"
	destination = "destination-postgres"
)

// A mode is a way to run a sync.
type mode string

const (
	underEngine      mode = "engine"
	inPipe           mode = "pipe"
	storesInPostgres mode = "engine, stores in Postgres"
)

var allModes = []mode{underEngine, inPipe, storesInPostgres}

// A runner runs syncs in one mode, with a rig and a Postgres server of its own.
type runner struct {
	rig      *rig.Rig
	mode     mode
	postgres *pgtest.Server
	db       *simcheck.Database

	network *stallproxy.Proxy // between each run and Postgres
	url     string            // leads through it
}

func newRunner(ctx context.Context, r *rig.Rig, m mode, wrappers map[string]string) (*runner, error) {
	for name, script := range wrappers {
		if err := os.Rename(r.Path(name), r.Path("real-"+name)); err != nil {
			return nil, err
		}
		if err := testtool.WriteProgram(r.Path(name), "#!/bin/sh\nreal=./real-"+name+"\n"+script); err != nil {
			return nil, err
		}
	}
	// What a killed process has written survives it with or without fsync.
	postgres, db, err := r.StartPostgres(ctx, "fsync=off", "shared_buffers=16MB", "max_connections=30", "max_wal_size=32MB", "min_wal_size=32MB")
	if err != nil {
		return nil, err
	}
	db.SetMaxIdleConns(0) // none would survive the faults
	viaNetwork, err := url.Parse(postgres.URL())
	if err != nil {
		return nil, err
	}
	network, err := stallproxy.Start(viaNetwork.Host)
	if err != nil {
		return nil, err
	}
	viaNetwork.Host = network.Addr()
	r.Env = append(r.Env, "TMPDIR="+r.Path("tmp"), "SYNC_ENGINE_DIR="+r.Path("data"))
	if m == storesInPostgres {
		r.Env = append(r.Env, "SYNC_ENGINE_STORE_URL="+viaNetwork.String())
	}
	return &runner{rig: r, mode: m, postgres: postgres, db: db, network: network, url: viaNetwork.String()}, nil
}

func (r *runner) stateFile() string {
	if r.mode == inPipe {
		return r.rig.Path("data/state.ndjson")
	}
	return r.rig.Path("data/state.json")
}

// wipe removes the rows and the stores of the last account. It first ends the sessions of
// that account's dead runs: the thaw would deliver their statements, to deadlock with the drop.
func (r *runner) wipe(ctx context.Context) error {
	_, err := r.db.ExecContext(ctx, `
		select pg_terminate_backend(pid, 60000) from pg_stat_activity where backend_type = 'client backend' and pid <> pg_backend_pid();
		drop schema if exists stripe, sync_engine cascade`)
	if err != nil {
		return fmt.Errorf("removing the last account: %w", err)
	}
	r.network.Thaw()
	for _, name := range []string{"data", "tmp"} {
		err = errors.Join(err, os.RemoveAll(r.rig.Path(name)), os.Mkdir(r.rig.Path(name), 0o700))
	}
	return err
}

// startSync starts one run. Only the engine can retry, and takes flags.
func (r *runner) startSync(ctx context.Context, sourceConfig, stripeURL string, retries int, flags ...string) (*session, error) {
	selected := strings.Join(streams(), ",")
	cmd := r.rig.Command(ctx, engine, append([]string{"run", "--source", "./" + source, "--destination", "./" + destination,
		"--source-config", sourceConfig, "--streams", selected, "--max-retries", strconv.Itoa(retries)}, flags...)...)
	if r.mode == inPipe {
		// With no pipefail, it is for the destination to notice that the source died.
		cmd = r.rig.Command(ctx, "/bin/sh", "-c", `./`+source+` read --config "$1" --streams "$2" --state "$3" | ./`+destination+` write >> "$3"`,
			"sh", sourceConfig, selected, r.stateFile())
	}
	cmd.Setenv("DATABASE_URL="+r.url,
		"STRIPE_BASE_URL="+stripeURL, "STRIPE_API_KEY="+stripesim.Key, "STRIPE_API_VERSION="+stripesim.APIVersion)
	return startSession(cmd)
}

// awaitCheckpoints gives the checkpoints that the source has sent some time to be stored.
func (r *runner) awaitCheckpoints(ctx context.Context) {
	const longest, betweenWrites = 1500 * time.Millisecond, 250 * time.Millisecond
	began := time.Now()
	if r.mode == storesInPostgres {
		time.Sleep(longest / 2) // there is no file to watch
	} else if within(ctx, longest, func() bool {
		info, err := os.Stat(r.stateFile())
		return err == nil && info.Size() > 0 && info.ModTime().After(began.Add(-betweenWrites))
	}) {
		time.Sleep(betweenWrites)
	}
}

// expireLease ends a dead run's lease in Postgres, which would otherwise take 20 seconds.
func (r *runner) expireLease(ctx context.Context) (err error) {
	if r.mode == storesInPostgres {
		_, err = r.db.ExecContext(ctx, "update sync_engine.state set held_until = now() where held_until > now()")
	}
	return err
}

// openStores reads all that a run stores beside the rows, and returns the checkpoints.
func (r *runner) openStores(ctx context.Context) (protocol.State, error) {
	if r.mode == inPipe {
		lines, err := os.ReadFile(r.stateFile())
		if err != nil {
			return protocol.State{}, err
		}
		state, _, err := protocol.ParseState(lines)
		return state, err
	}
	if out, err := r.rig.Command(ctx, engine, "status").Output(); err != nil { // reads the history
		return protocol.State{}, fmt.Errorf("status: %w%s", err, out)
	}
	shown, err := r.rig.Command(ctx, engine, "state", "show", "--json").Output()
	if err != nil {
		return protocol.State{}, fmt.Errorf("state show: %w%s", err, shown)
	}
	var stored store.State
	err = json.Unmarshal(shown, &stored)
	state := protocol.State{Streams: map[string]json.RawMessage{}}
	for name, stream := range stored.Streams {
		state.Streams[name] = stream.Data
	}
	return state, err
}

func (r *runner) compare(ctx context.Context, a *account) error {
	return simcheck.Check{Accounts: []*stripesim.Account{a.Account}, Streams: streams(), PricesChanged: true}.Compare(ctx, r.db)
}

// requireNoConfigLeft looks for the files in which the engine passes secrets.
func (r *runner) requireNoConfigLeft() error {
	return filepath.WalkDir(r.rig.Path("tmp"), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			return fmt.Errorf("%s was left behind", path)
		}
		return err
	})
}
