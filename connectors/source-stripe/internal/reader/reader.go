package reader

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/syncengine/sync-engine/connectors/source-stripe/internal/catalog"
	"github.com/syncengine/sync-engine/connectors/source-stripe/internal/object"
	"github.com/syncengine/sync-engine/protocol"
	"github.com/syncengine/sync-engine/sdk"
	"github.com/syncengine/sync-engine/sdk/utilstripe"
)

// These bound the memory that a read needs, whatever the size of the account.
const (
	maxPages    = 64 // pages that scans have asked for and not yet emitted
	maxFetches  = 64 // hints at work, for each source of events
	maxScanning = 4  // accounts that are scanned at once
	maxPolling  = 16 // accounts whose events are polled at once
)

// Options is what a read needs.
type Options struct {
	Client     *utilstripe.Client
	Catalog    *catalog.Catalog
	Parser     object.Parser
	Out        *sdk.Output
	APIVersion string
	Identity   Identity
	// Connected names the connected accounts to read as well. [AllAccounts] stands for every one.
	Connected []string
	// PollInterval is the longest pause between two polls of a live read.
	PollInterval time.Duration
}

// Reader is one read. Exactly one of CatchUp, Apply and Follow runs it.
type Reader struct {
	Options
	self        Header
	storedStamp int64 // the latest stamp of any earlier read
	live        bool
	log         *slog.Logger
	order       *order
	stop        context.CancelCauseFunc
	pages       semaphore
	fetches     semaphore
	pushes      pushes
	nextSecond  sync.Once
	accounts    sync.Map // by id; each an *account

	// mu makes the one emitter. It guards all state that a checkpoint holds, so
	// that a checkpoint is always true of the records before it.
	mu        sync.Mutex
	selection []*selection
	global    globalState
	pacer     pacer
	torn      bool // a message could not be sent, so no checkpoint may follow
}

// selection is a selected stream, across all accounts.
type selection struct {
	*catalog.Stream
	implicit bool
	limit    int64
	state    StreamState
	pacer    pacer
	slots    []*slot
	sent     int64 // records, in this read
	enrolled int   // ids in the rolls of all accounts
	caughtUp bool  // a live read has reported it complete
}

// New prepares a read of the selected streams, from the stored checkpoints.
func New(ctx context.Context, o Options, selected protocol.ConfiguredCatalog, stored protocol.State) (*Reader, error) {
	r := &Reader{
		Options: o,
		self:    Header{Version: stateVersion, Account: o.Identity.Account, Owner: o.Identity.Owner, Livemode: o.Identity.Livemode},
		log:     sdk.Logger(ctx),
		order:   newOrder(),
		pages:   make(semaphore, maxPages),
		fetches: make(semaphore, maxFetches),
		pushes:  newPushes(),
	}
	r.order.observe(o.Identity.Date.Unix())
	return r, r.load(ctx, selected, stored)
}

// run does work, under the one context of the read, and sends the last checkpoints.
func (r *Reader) run(ctx context.Context, work func(context.Context) error) error {
	ctx, r.stop = context.WithCancelCause(ctx)
	defer r.stop(nil)
	if err := work(ctx); err != nil {
		r.stop(err)
	}
	r.pushes.running.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pacer.dirty = r.pacer.dirty || r.order.now() > r.global.Stamp
	r.saveLocked(true)
	return context.Cause(ctx)
}

// CatchUp scans what needs it, applies the events since the last read, and ends.
func (r *Reader) CatchUp(ctx context.Context) error {
	return r.run(ctx, func(ctx context.Context) error {
		accounts, err := r.begin(ctx)
		if err != nil {
			return err
		}
		scanning := make(semaphore, maxScanning)
		return each(accounts, maxPolling, func(a *account) error { return a.catchUp(ctx, scanning) })
	})
}

func (a *account) catchUp(ctx context.Context, scanning semaphore) error {
	// Polling first shows whether events can be read at all, which decides what to scan.
	if !a.primed {
		a.poll(ctx)
	}
	if !scanning.acquire(ctx) {
		return ctx.Err()
	}
	scanned := a.scanDue(ctx)
	scanning.release()
	if scanned {
		a.poll(ctx)
	}
	return ctx.Err()
}

// begin opens the accounts that are not open yet, and stores their events
// cursors before anything of theirs is scanned.
func (r *Reader) begin(ctx context.Context) ([]*account, error) {
	accounts, err := r.openAccounts(ctx)
	if err != nil {
		return nil, err
	}
	err = each(accounts, maxPolling, func(a *account) error {
		a.placeCursor(ctx)
		return ctx.Err()
	})
	r.save(true)
	return accounts, err
}

// awaitNextSecond lets the second of the last read's final stamp go by. A sweep
// spares rows of the second in which its scan began, and would spare those too.
func (r *Reader) awaitNextSecond(ctx context.Context) {
	r.nextSecond.Do(func() {
		if r.order.now() > r.storedStamp || sdk.Sleep(ctx, time.Second) != nil {
			return
		}
		_, _ = r.get(ctx, nil, utilstripe.Request{Path: "/v1/account"}) // a refusal has a Date as well
	})
}

// get makes a request. With a ticket, the request's start is what orders and stamps its result.
func (r *Reader) get(ctx context.Context, t *ticket, req utilstripe.Request) (utilstripe.Response, error) {
	onSend := req.OnSend
	var sent time.Time
	req.OnSend = func() {
		sdk.Alive(ctx)
		if onSend != nil {
			onSend()
		}
		if sent = time.Now(); t != nil {
			r.order.start(t)
		}
	}
	res, err := r.Client.Do(ctx, req)
	date := res.Date
	if refused, ok := errors.AsType[*utilstripe.Error](err); ok && refused.Message != "" { // a proxy has its own clock
		date = refused.Date
	}
	if !date.IsZero() {
		r.order.answered(t, date.Unix(), time.Since(sent))
	}
	return res, err
}

// semaphore has as many places as its capacity.
type semaphore chan struct{}

func (s semaphore) acquire(ctx context.Context) bool {
	select {
	case s <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (s semaphore) release() { <-s }

// each calls f for every item, up to limit at once, and returns the first error.
func each[T any](items []T, limit int, f func(T) error) error {
	var g errgroup.Group
	g.SetLimit(limit)
	for _, item := range items {
		g.Go(func() error { return f(item) })
	}
	return g.Wait()
}
