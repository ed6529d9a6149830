package main

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// usualObjects is the size of an account where the benchmark names no other.
	usualObjects = 60_000
	stallFor     = 6 * time.Second
)

// engine finds what the engine adds to its two connectors.
func (l *lab) engine(ctx context.Context) ([]figure, error) {
	a, err := evenAccount(usualObjects)
	if err != nil {
		return nil, err
	}
	defer a.Close()

	var s sheet
	for round := range 5 * l.rounds { // the rounds differ by more than the margin, and are short
		var pipe, engine result
		err := inTurn(round,
			func() (err error) { pipe, err = l.pipeTrial(ctx, a); return err },
			func() (err error) { engine, err = l.engineTrial(ctx, a); return err },
		)
		if err != nil {
			return nil, err
		}
		s.note("read | write", pipe.seconds, seconds)
		s.note("engine run", engine.seconds, seconds)
		s.add("engine run, against the pipe", engine.seconds/pipe.seconds, times, atMost(1.15))
		s.note("engine run, records a second", usualObjects/engine.seconds, count)
		s.addMemory("", pipe, engine)
	}
	return s, nil
}

func (l *lab) engineTrial(ctx context.Context, a account) (result, error) {
	return l.trial(ctx, a.judge, func(db database) (result, error) { return l.backfill(ctx, a, db, unlimited) })
}

func (l *lab) pipeTrial(ctx context.Context, a account) (result, error) {
	return l.trial(ctx, a.judge, func(db database) (result, error) {
		return measure(l.command(ctx, slices.Concat(a.Env(), db.env()),
			"/bin/sh", "-c", `"$1" read --config "$2" --streams "$3" | "$4" write`,
			"sh", l.paths["source-stripe"], unlimited, a.selection(), l.paths["destination-postgres"]))
	})
}

// scale shows that time grows with the data, and memory does not.
func (l *lab) scale(ctx context.Context) ([]figure, error) {
	usual, err := evenAccount(usualObjects)
	if err != nil {
		return nil, err
	}
	defer usual.Close()
	tenfold, err := evenAccount(10 * usualObjects)
	if err != nil {
		return nil, err
	}
	defer tenfold.Close()

	var s sheet
	for round := range l.rounds {
		var small, large result
		err := inTurn(round,
			func() (err error) { small, err = l.engineTrial(ctx, usual); return err },
			func() (err error) { large, err = l.engineTrial(ctx, tenfold); return err },
		)
		if err != nil {
			return nil, err
		}
		s.note("60,000 objects", small.seconds, seconds)
		s.note("600,000 objects", large.seconds, seconds)
		s.add("ten times the objects", large.seconds/small.seconds, times, atMost(11))
		s.addMemory("600,000 objects: ", large)
	}
	return s, nil
}

// stall shows that a destination which takes nothing holds the source back.
func (l *lab) stall(ctx context.Context) ([]figure, error) {
	a, err := evenAccount(usualObjects)
	if err != nil {
		return nil, err
	}
	defer a.Close()

	var s sheet
	for range l.rounds {
		stalled, err := l.trial(ctx, a.judge, func(db database) (r result, err error) {
			group, ctx := errgroup.WithContext(ctx)
			group.Go(func() (err error) { r, err = l.backfill(ctx, a, db, unlimited); return err })
			group.Go(func() error { return block(ctx, db) })
			err = group.Wait()
			return r, err
		})
		if err != nil {
			return nil, err
		}
		s.addMemory("stalled: ", stalled)
	}
	return s, nil
}

// block waits for the first charges, and then keeps their writer out for a while.
func block(ctx context.Context, db database) error {
	if err := db.await(ctx, "SELECT FROM stripe.charge"); err != nil {
		return err
	}
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it only releases the lock
	if _, err := tx.ExecContext(ctx, "LOCK stripe.charge IN EXCLUSIVE MODE"); err != nil {
		return err
	}
	time.Sleep(stallFor)
	var waiting bool
	err = tx.QueryRowContext(ctx, "SELECT EXISTS (SELECT FROM pg_locks WHERE NOT granted)").Scan(&waiting)
	if err == nil && !waiting {
		return errors.New("the destination had finished before it could be stalled")
	}
	return err
}
