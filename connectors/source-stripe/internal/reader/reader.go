package reader

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/syncengine/sync-engine/connectors/source-stripe/internal/catalog"
	"github.com/syncengine/sync-engine/connectors/source-stripe/internal/object"
	"github.com/syncengine/sync-engine/connectors/source-stripe/internal/reader/deliver"
	"github.com/syncengine/sync-engine/connectors/source-stripe/internal/reader/fetch"
	"github.com/syncengine/sync-engine/connectors/source-stripe/internal/reader/poll"
	"github.com/syncengine/sync-engine/connectors/source-stripe/internal/reader/push"
	"github.com/syncengine/sync-engine/connectors/source-stripe/internal/reader/scan"
	"github.com/syncengine/sync-engine/connectors/source-stripe/internal/reader/sequencer"
	"github.com/syncengine/sync-engine/connectors/source-stripe/internal/reader/state"
	"github.com/syncengine/sync-engine/sdk"
	"github.com/syncengine/sync-engine/sdk/utilstripe"
)

// These bound the memory that a read needs, whatever the size of the account.
const (
	maxPages    = 64 // pages of objects that have been asked for and not yet emitted
	maxFetches  = 64 // objects that are fetched at once, apart from pushed ones
	maxScanning = 4  // accounts that are scanned at once
	maxPolling  = 16 // accounts whose events are polled at once
)

// AllAccounts, in [Options.Connected], stands for every connected account.
const AllAccounts = "all"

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
	// Live makes the read follow changes until its context ends.
	Live bool
	// OnlyChanges makes it a peek, which sends only what has changed since its checkpoints.
	OnlyChanges bool
	// PollInterval is the longest pause between two polls of a live read.
	PollInterval time.Duration
	// StartDate is the Unix time from which activity is read, or 0 for all of it.
	StartDate int64
	// RecheckInterval is the time within which every row is read again, or 0 for never.
	RecheckInterval time.Duration
	// Webhooks may be nil.
	Webhooks Webhooks
}

// Webhooks serves a live read's webhooks until ctx ends. It hands each verified
// body to take, and has returned from every such call when it returns itself.
type Webhooks func(ctx context.Context, take func(event []byte) error) error

type reader struct {
	opts          Options
	stop          func(error)
	api           fetch.Client // of the key's own account
	store         *state.Store
	pushes        *push.Queue
	deliverers    sync.Map // by account id, for pushed events
	firstFullScan sync.Once

	pages, fetches, scanning *semaphore.Weighted
}

// account is the workers of one account: the key's own, or a connected one.
type account struct {
	state     *state.Account
	deliverer *deliver.Deliverer
	scanner   *scan.Scanner
	poller    *poll.Poller
	upToDate  bool // its cursor has just been placed, so a poll can wait until after its scans
}

// Read reads the selected streams from the stored checkpoints, and sends the last checkpoints.
func Read(ctx context.Context, o Options, p sdk.ReadParams) (err error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	r := &reader{
		opts: o, stop: stop, api: fetch.Client{Stripe: o.Client, Parser: o.Parser, Sequencer: sequencer.New(), Sizes: &fetch.PageSizes{}},
		pages: semaphore.NewWeighted(maxPages), fetches: semaphore.NewWeighted(maxFetches), scanning: semaphore.NewWeighted(maxScanning),
	}
	r.store, err = state.Load(state.Options{
		Out: o.Out, Log: sdk.Logger(ctx), Catalog: o.Catalog, Sequencer: r.api.Sequencer, Stop: stop,
		Self: state.Header{Account: o.Identity.Account, Owner: o.Identity.Owner, Livemode: o.Identity.Livemode}, Key: o.Identity.Key,
		CheckOwner: func(self *state.Header, stored state.Header) error { return checkOwner(ctx, o.Client, self, stored) },
		APIVersion: o.APIVersion, KeepSecrets: o.Parser.KeepSecrets, Live: o.Live, OnlyChanges: o.OnlyChanges,
		StartDate: o.StartDate, RecheckInterval: int64(o.RecheckInterval / time.Second),
	}, p.Catalog, p.CursorIn)
	if err != nil {
		return err
	}
	if err := r.setClock(ctx); err != nil {
		return err
	}
	r.store.RewindFuture()
	r.pushes = push.New(push.Options{
		Catalog: o.Catalog, Parser: o.Parser, Self: r.store.Self(), Account: r.deliverer,
		InputApplied: o.Out.InputApplied, Answer: o.Out.Answer, Stop: stop,
	})
	switch {
	case o.OnlyChanges:
		err = r.peek(ctx)
	case o.Live:
		err = r.follow(ctx, p.Input)
	case p.Input != nil && !p.Catalog.InputIsOptional():
		err = r.applyInput(ctx, p.Input)
	default:
		err = r.catchUp(ctx, p.Input)
	}
	if err != nil {
		stop(err)
	}
	r.pushes.Wait()
	if !o.Live {
		r.store.FailOwing()
	}
	r.store.Close()
	return context.Cause(ctx)
}

// openAccounts returns the accounts to read that were not open before.
func (r *reader) openAccounts(ctx context.Context) (opened []*account, err error) {
	o := r.opts
	ids := append([]string{r.store.Self().Account}, o.Connected...)
	if root := o.Catalog.Stream("account"); root != nil && slices.Contains(ids, AllAccounts) {
		all, err := r.api.IDs(ctx, fetch.Listing{List: root.List})
		if err != nil {
			return nil, fmt.Errorf("list the connected accounts: %w", err)
		}
		ids = append(ids, all...)
	}
	for _, s := range r.store.Open(slices.DeleteFunc(ids, func(id string) bool { return id == AllAccounts })...) {
		api := new(r.api)
		api.Connected, api.Expansions, api.Sizes = s.Connected, s, &fetch.PageSizes{}
		d := &deliver.Deliverer{API: api, State: s, Fetches: r.fetches, Stop: r.stop, Live: o.Live}
		r.deliverers.Store(s.ID, d)
		opened = append(opened, &account{
			state: s, deliverer: d,
			poller: &poll.Poller{API: api, State: s, Deliverer: d, Catalog: o.Catalog, Pages: r.pages, Stop: r.stop, Live: o.Live},
			scanner: &scan.Scanner{
				API: api, State: s, Deliverer: d, Catalog: o.Catalog, Pages: r.pages,
				BeforeFullScan: func() { r.firstFullScan.Do(func() { r.awaitNextSecond(ctx, s) }) },
				AccountCreated: o.Identity.Created, Live: o.Live,
			},
		})
	}
	return opened, nil
}

func (r *reader) deliverer(id string) *deliver.Deliverer {
	found, _ := r.deliverers.Load(id)
	d, _ := found.(*deliver.Deliverer)
	return d
}

// begin opens the accounts that are not open yet, and stores their events
// cursors before anything of theirs is scanned.
func (r *reader) begin(ctx context.Context) ([]*account, error) {
	accounts, err := r.openAccounts(ctx)
	if err != nil {
		return nil, err
	}
	defer r.store.Flush()
	return accounts, fetch.Each(accounts, maxPolling, func(a *account) error {
		a.deliverer.RecallRefusals(ctx)
		a.upToDate = a.poller.PlaceCursor(ctx)
		return ctx.Err()
	})
}

// awaitNextSecond lets the second of the last read's final stamp go by. A sweep
// spares rows of the second in which its scan began, and would spare those too.
// A read that died has not stored its final stamp. Events make up for that, if they can be read.
func (r *reader) awaitNextSecond(ctx context.Context, a *state.Account) {
	if (r.api.Sequencer.Now() <= r.store.StoredStamp || a.EventsDenied()) && sdk.Sleep(ctx, time.Second) == nil {
		_, _ = r.api.Get(ctx, nil, utilstripe.Request{Path: "/v1/account"}) // a refusal has a Date as well
	}
}
