package deliver

import (
	"context"
	"slices"
	"sync"

	"github.com/syncengine/sync-engine/connectors/source-stripe/internal/catalog"
	"github.com/syncengine/sync-engine/connectors/source-stripe/internal/object"
	"github.com/syncengine/sync-engine/connectors/source-stripe/internal/reader/sequencer"
	"github.com/syncengine/sync-engine/sdk/utilstripe"
)

// RefetchAll fetches objects side by side, and returns Refetch's stamp for each.
func (d *Deliverer) RefetchAll(ctx context.Context, all []Refetch) (stamps []int64) {
	stamps = make([]int64, len(all))
	var wg sync.WaitGroup
	for i, r := range all {
		if d.Fetches.Acquire(ctx, 1) == nil {
			wg.Go(func() {
				defer d.Fetches.Release(1)
				stamps[i] = d.Refetch(ctx, r, false, func() {})
			})
		}
	}
	wg.Wait()
	return stamps
}

// Settle is RefetchAll for objects that no event will name again. It reports whether
// each has been emitted or is owed, so that the caller need not come back to them.
func (d *Deliverer) Settle(ctx context.Context, all []Refetch) bool {
	for i, stamp := range d.RefetchAll(ctx, all) {
		if stamp == 0 && !d.State.Owes(all[i].Root, all[i].ID) {
			return false
		}
	}
	return ctx.Err() == nil
}

// Refetch fetches what r points to, and emits it. Unless ctx has ended, every
// stream that r concerns is then up to date as of the returned time, or is owed the object,
// or has been left behind; the time is 0 if none is up to date, or if one was left behind.
// It calls onSend before each request for the object.
func (d *Deliverer) Refetch(ctx context.Context, r Refetch, urgent bool, onSend func()) (asOf int64) {
	j := d.newRefetchJob(r, d.FeedsOf(r))
	j.urgent = urgent
	return j.refetchUntilDone(ctx, onSend)
}

func (d *Deliverer) newRefetchJob(r Refetch, feeds []*catalog.Feed) *Job {
	j := d.newJob(r.Root, feeds)
	j.target = r
	return j
}

func (j *Job) refetchUntilDone(ctx context.Context, onSend func()) (asOf int64) {
	for feeds := j.Active(); len(feeds) > 0 && ctx.Err() == nil; feeds = j.Active() {
		t := j.api.Sequencer.Issue(j.target.ID)
		err := j.refetch(ctx, t, j.target, feeds, onSend)
		j.api.Sequencer.Release(t)
		if err != nil {
			j.HandleFetchError(ctx, feeds, err)
		} else if asOf, again := j.outcome(t, feeds); !again {
			return asOf
		}
	}
	return 0
}

// outcome says how the delivery of t's object went. If a scan may have overtaken
// it, it must be fetched again, since a scan may not sweep a parent's children.
func (j *Job) outcome(t *sequencer.Ticket, feeds []*catalog.Feed) (asOf int64, again bool) {
	switch {
	case t.Overtaken && slices.ContainsFunc(feeds, func(f *catalog.Feed) bool { return f.ParentField != "" }):
		return 0, true
	case j.postponed.Load():
		return 0, false
	}
	return t.Started, false
}

func (j *Job) refetch(ctx context.Context, t *sequencer.Ticket, r Refetch, feeds []*catalog.Feed, onSend func()) error {
	if r.Only != nil {
		onSend()
		j.deliverChildren(ctx, t, feeds, object.Object{}, r.ID)
		return nil
	}
	o, found, err := j.api.Retrieve(ctx, t, r.Root, utilstripe.Request{IDs: []string{r.ID}, Urgent: j.urgent, Attempts: j.attempts, OnSend: onSend}, j.Expansions(feeds))
	if found {
		j.Deliver(ctx, t, feeds, []object.Object{o})
	}
	if found || err != nil {
		return err
	}
	for _, f := range j.Active() { // the object no longer exists, and so neither do its children
		if f.IsSelf() {
			j.state.EmitDeleted(t, f.Stream, r.ID)
			j.request.noteDeleted(f, r.ID)
		} else if f.ParentField != "" {
			j.state.SweepChildren(t, f, r.ID, nil)
			j.request.noteSwept(f, r.ID)
		}
	}
	return nil
}
