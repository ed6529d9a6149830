//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"time"
)

// A worker syncs one account after another.
type worker struct {
	*runner
	stats  *stats
	faults []*fault
	random *rand.Rand

	// These belong to the present account.
	account *account
	reached position // what the stored checkpoints say is done
	log     strings.Builder
}

// syncAccount backfills a new account, and then catches up with it.
func (w *worker) syncAccount(ctx context.Context) (err error) {
	w.log.Reset()
	w.reached = position{}
	if err := w.wipe(ctx); err != nil {
		return err
	}
	if w.account, err = newAccount(w.random.Uint64()); err != nil {
		return err
	}
	defer w.account.Close()
	fmt.Fprintf(&w.log, "- the source's config: %s\n", w.account.sourceConfig)

	if err := w.round(ctx); err != nil || w.stats.done(w.mode) {
		return err
	}
	w.account.change(backlog)
	// Half of the time the backlog is older than the overlap between two polls.
	w.account.Advance(time.Duration(w.random.IntN(2)) * 2 * eventOverlap)
	return w.round(ctx)
}

// round breaks up to three runs in a row, so that recovery is broken too, and
// then does one run with no fault.
func (w *worker) round(ctx context.Context) error {
	for range 1 + w.random.IntN(3) {
		succeeded, err := w.disturbedRun(ctx, w.drawFault())
		if err != nil {
			return err
		}
		if succeeded || w.stats.done(w.mode) {
			break
		}
	}
	return w.quietRun(ctx)
}

// disturbedRun injects a fault into a run while the account changes, and reports
// whether the run succeeded anyway.
func (w *worker) disturbedRun(ctx context.Context, f *fault) (succeeded bool, err error) {
	at := trigger{request: 1 + w.random.IntN(w.reached.requestsLeft())}
	if w.random.IntN(4) > 0 {
		at.pauseFrom, at.pause = max(1, at.request-w.random.IntN(8)), sync.OnceFunc(func() { w.awaitCheckpoints(ctx) })
	}
	delay := time.Duration(w.random.Int64N(int64(4 * latency)))
	retries := w.random.IntN(4) / 3 // most runs do not retry, so that their checkpoints can be inspected
	faultRandom := rand.New(rand.NewPCG(w.random.Uint64(), 0))
	fmt.Fprintf(&w.log, "- from %s: %s, %s after request %d\n", w.reached, f.name, delay.Round(time.Millisecond), at.request)

	proxy := w.account.newProxy(at)
	defer proxy.Close()
	run, err := w.startSync(ctx, w.account.sourceConfig, proxy.URL, retries, f.flags...)
	if err != nil {
		return false, err
	}
	defer run.kill()

	var hit bool
	var during phase
	select {
	case <-run.cmd.Done:
	case <-proxy.triggered:
		if run.runningAfter(delay) {
			during = proxy.phase()
			if hit, err = f.inject(ctx, target{w.runner, w.account, run, faultRandom}); err != nil {
				return false, fmt.Errorf("%s: %w", f.name, err)
			}
		}
	}
	if err := w.checkRun(ctx, run, proxy); err != nil {
		return false, err
	}
	if hit {
		w.stats.hit(w.mode, f, during)
	} else if !run.succeeded() {
		return false, errors.New("a run failed that nothing had hit")
	}
	return run.succeeded(), w.expireLease(ctx)
}

// quietRun must leave an exact copy of the account, which is at rest.
func (w *worker) quietRun(ctx context.Context) error {
	fmt.Fprintf(&w.log, "- from %s: no fault\n", w.reached)
	w.account.revealLateEvents()
	began := w.account.Now()
	proxy := w.account.newProxy(trigger{})
	defer proxy.Close()
	run, err := w.startSync(ctx, w.account.sourceConfig, proxy.URL, 0)
	if err != nil {
		return err
	}
	defer run.kill()
	if err := w.checkRun(ctx, run, proxy); err != nil {
		return err
	}
	if !run.succeeded() {
		return errors.New("the run after the faults failed")
	}
	w.reached.eventsFrom = began.Add(-eventOverlap - stampSlack).Unix()
	if err := errors.Join(w.compare(ctx, w.account), w.requireNoConfigLeft()); err != nil {
		return err
	}
	w.stats.exact()
	return nil
}

// checkRun waits for a run's end, and checks what must hold after any run.
func (w *worker) checkRun(ctx context.Context, run *session, proxy *proxy) error {
	err := run.wait(ctx)
	fmt.Fprintf(&w.log, "%s\n", run.report())
	if err != nil {
		return err
	}
	proxy.Close()
	if err := w.reached.requireResumed(w.account); err != nil {
		return err
	}
	w.stats.ran(w.reached)

	state, err := w.openStores(ctx)
	if err != nil {
		return fmt.Errorf("the stores do not open: %w", err)
	}
	if err := w.reached.advance(state); err != nil {
		return err
	}
	if run.succeeded() && !w.reached.scanned() {
		return fmt.Errorf("the run reported success at %s", w.reached)
	}
	return nil
}
