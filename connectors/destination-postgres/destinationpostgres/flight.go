package destinationpostgres

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/syncengine/sync-engine/protocol"
	"github.com/syncengine/sync-engine/sdk"
)

// flight is a batch on its way to the server, in shares that are a transaction each.
type flight struct {
	*writer
	width    int64 // the connections that were granted when it was divided
	parts    []part
	shares   [][]part
	outcomes []chan error // one for each share, once they have started
}

func (f *flight) start(ctx context.Context) {
	for _, share := range f.shares {
		outcome := make(chan error, 1)
		f.outcomes = append(f.outcomes, outcome)
		f.running.Go(func() { outcome <- f.inTurn(ctx, 1, share) })
	}
}

// commit returns once every share is durable. If only some are, no checkpoint is
// acknowledged, and writing their rows again changes nothing.
func (f *flight) commit(ctx context.Context) error {
	if f.outcomes == nil {
		f.start(ctx)
	}
	errs := make([]error, len(f.shares))
	for i, outcome := range f.outcomes {
		errs[i] = <-outcome
	}

	// What failed is tried again alone, which also gets past a server that has no
	// connection to spare, and past shares that deadlocked on a user's trigger.
	for i, err := range errs {
		if hasCode(err, tooManyConnections) && f.width > 1 {
			f.granted.CompareAndSwap(f.width, f.width-1) // once, however many shares of either batch were refused
		}
		if protocol.FailureOf(err) == protocol.TransientError {
			err = sdk.Retry(ctx, func() error { return f.inTurn(ctx, f.connections, f.shares[i]) })
		}
		if errors.Is(err, errChanged) {
			return protocol.Errorf(protocol.TransientError, "%w", err)
		} else if err != nil {
			return err
		}
	}

	for _, p := range f.parts {
		if p.replaced > 0 {
			sdk.Logger(ctx).Warn(fmt.Sprintf(
				"stream %q: replaced %d characters or numbers that Postgres cannot store (U+0000, lone surrogates and invalid UTF-8 by U+FFFD; huge numbers by strings)",
				p.stream.Name, p.replaced))
		}
	}
	return nil
}

// inTurn commits a share once so many of the connections are free.
func (w *writer) inTurn(ctx context.Context, free int, share []part) error {
	if err := w.turns.Acquire(ctx, int64(free)); err != nil {
		return err
	}
	defer w.turns.Release(int64(free))
	return w.commitShare(ctx, share)
}

// errChanged is not retried by the writer: it takes a new setup.
var errChanged = protocol.Errorf(protocol.SystemError, "its table was emptied, dropped or altered during the run; the next attempt sets it up again")

func (w *writer) commitShare(ctx context.Context, share []part) error {
	what := fmt.Sprintf("write to table %s", share[0].target)
	if len(share) > 1 {
		what += fmt.Sprintf(" and %d more", len(share)-1)
	}
	for mayCopy := true; ; mayCopy = false {
		err := w.db.transact(ctx, what, func(conn *pgx.Conn) error {
			tx := transaction{conn: conn.PgConn()}
			for _, p := range share {
				if err := p.load(ctx, &tx, p.steps, mayCopy); err != nil {
					return err
				}
			}
			return tx.flush(ctx)
		})
		if err == nil {
			for _, p := range share {
				p.committed(p.steps)
			}
		}
		if !errors.Is(err, errCollision) {
			return err
		}
	}
}
