//go:build linux

package main

import (
	"slices"
	"sync"
	"time"

	"github.com/syncengine/sync-engine/internal/testkit/stripesim"
)

// An account is small, so that a round is cheap. Short pages and slow replies
// still give its runs many checkpoints, and time for a fault between them.
const (
	pageSize = 10
	latency  = 25 * time.Millisecond
	backlog  = 50 // changes before a catch-up
)

// The source's configs. The date is older than every object, so the copy must be
// exact with either, but with it no scan of charges or invoices ends in a sweep.
const (
	unthrottled   = `{"rate_limit":5000,"endpoint_rate_limit":5000}`
	withStartDate = `{"rate_limit":5000,"endpoint_rate_limit":5000,"start_date":"2001-01-01"}`
)

var slowReplies = stripesim.Conditions{Latency: latency, Jitter: latency}

// A list is one of Stripe's, with the streams that its pages fill.
type list struct {
	kind    string
	objects int
	streams []string
}

var lists = []list{
	{"customer", 100, []string{"customer", "discount"}},
	{"charge", 200, []string{"charge"}},
	{"invoice", 40, []string{"invoice", "invoice_line_item", "discount"}},
	{"subscription", 20, []string{"subscription", "subscription_item", "discount"}},
}

func (l list) path() string { return "/v1/" + l.kind + "s" }

func streams() (names []string) {
	for _, l := range lists {
		names = append(names, l.streams...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// An account is a simulated Stripe whose events come twice, out of order and
// perhaps late. None goes missing, so no scan is ever needed to repair it.
type account struct {
	*stripesim.Server
	sourceConfig string
	lateness     time.Duration
	began        int64
	seeded       map[string]int64 // when each of the first objects was created, deleted or not

	mu      sync.Mutex
	mutator *stripesim.Mutator
}

func newAccount(seed uint64) (*account, error) {
	sim, err := stripesim.Start(stripesim.Options{Seed: seed, Conditions: slowReplies, WindowBoundCursors: true})
	if err != nil {
		return nil, err
	}
	a := &account{Server: sim, sourceConfig: unthrottled, began: sim.Now().Unix(), seeded: map[string]int64{}}
	if seed%3 == 0 {
		a.sourceConfig = withStartDate
	}
	mischief := stripesim.Mischief{Repeated: 0.1, Reordered: 0.2}
	// Without late events the clock need not move, and a run can start in the
	// very second in which the last one died.
	if seed%2 == 0 {
		mischief.Late, a.lateness = 0.15, stripesim.MaxLateness
	}
	a.mutator = sim.NewMutator(seed, mischief)

	var customers []string
	for _, l := range lists {
		created := func(i int) int64 { return a.began - int64(l.objects-i)*3600 }
		ids := sim.Seed(l.kind, l.objects, func(i int) stripesim.Fields {
			fields := stripesim.Fields{"created": created(i)}
			if customers != nil {
				fields["customer"] = customers[i%len(customers)]
			}
			if l.kind == "invoice" && i%20 == 7 {
				fields["lines"] = 12 // more than the invoice itself holds
			}
			return fields
		})
		for i, id := range ids {
			a.seeded[id] = created(i)
		}
		if l.kind == "customer" {
			customers = ids
		}
	}
	sim.Seed("discount", 5, func(i int) stripesim.Fields { return stripesim.Fields{"customer": customers[i*len(customers)/5]} })
	return a, nil
}

func (a *account) change(steps int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for range steps {
		a.mutator.Step()
	}
}

// revealLateEvents moves the clock on until the late events have appeared.
func (a *account) revealLateEvents() { a.Advance(a.lateness) }
