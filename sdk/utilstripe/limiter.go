package utilstripe

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/syncengine/sync-engine/sdk"
)

// Requests a second. Stripe allows an account 100 in live mode and 25 in test
// mode, and an endpoint 25.
const (
	defaultLiveRate     = 50
	defaultTestRate     = 12
	defaultEndpointRate = 20
	slowestRate         = 2
)

const (
	// Headroom keeps requests that the network bunches up within the limit. An
	// endpoint's are bunched further by their wait for the account's gate.
	accountHeadroom, endpointHeadroom = 0.99, 0.96
	// slowDownBy is what a 429 multiplies the rate by.
	slowDownBy = 0.65
	// The nth answer in a row raises the rate by n times speedUpBy: gently near
	// the rate that was refused, and quickly once the trouble has passed.
	speedUpBy = 0.003
)

// limiter holds the account's gate, and one for each endpoint.
type limiter struct {
	account      *gate
	endpointRate float64

	mu        sync.Mutex
	endpoints map[string]*gate
}

func newLimiter(accountRate, endpointRate float64) *limiter {
	return &limiter{account: newGate(accountRate * accountHeadroom), endpointRate: endpointRate * endpointHeadroom, endpoints: map[string]*gate{}}
}

func (l *limiter) endpoint(name string) *gate {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.endpoints[name] == nil {
		l.endpoints[name] = newGate(l.endpointRate)
	}
	return l.endpoints[name]
}

// gate lets requests through in order of arrival, evenly spaced. Only the first
// in line holds a reservation, so a change of rate applies at once to the rest.
type gate struct {
	turn    chan struct{}
	bucket  *rate.Limiter
	ceiling float64

	mu     sync.Mutex
	slowed time.Time // when the rate was last cut
	streak int       // answers since then
}

func newGate(ceiling float64) *gate {
	return &gate{turn: make(chan struct{}, 1), bucket: rate.NewLimiter(rate.Limit(ceiling), burst(ceiling)), ceiling: ceiling}
}

// burst is one request, except at rates whose gaps are too short to sleep.
func burst(perSecond float64) int { return int(min(max(1, perSecond/100), 1e6)) }

// pass waits for g and then, if there is one, for next. It keeps its turn at g
// meanwhile, so each endpoint has one request at most in the account's line.
// An urgent request takes the next free slot without lining up.
func (g *gate) pass(ctx context.Context, urgent bool, next *gate) error {
	if !urgent {
		select {
		case g.turn <- struct{}{}:
			defer func() { <-g.turn }()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	reservation := g.bucket.Reserve()
	if delay := reservation.Delay(); delay > 0 {
		if err := sdk.Sleep(ctx, delay); err != nil {
			reservation.Cancel()
			return err
		}
	}
	if next == nil {
		return nil
	}
	return next.pass(ctx, urgent, nil)
}

// slowDown cuts the rate, unless it has been cut since the refused request was sent.
func (g *gate) slowDown(sent time.Time) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if sent.After(g.slowed) {
		g.slowed, g.streak = time.Now(), 0
		g.scale(slowDownBy)
	}
}

func (g *gate) speedUp(sent time.Time) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if sent.After(g.slowed) && float64(g.bucket.Limit()) < g.ceiling {
		g.streak++
		g.scale(1 + speedUpBy*float64(g.streak))
	}
}

func (g *gate) scale(factor float64) {
	perSecond := min(max(float64(g.bucket.Limit())*factor, slowestRate), g.ceiling)
	g.bucket.SetLimit(rate.Limit(perSecond))
	g.bucket.SetBurst(burst(perSecond))
}

// limit names one of Stripe's limiters.
type limit int

const (
	noLimit limit = iota
	accountLimit
	endpointLimit
)

// exceeded says which limiter refused a request. A 429 about one object, such
// as a lock that timed out, is no reason to slow the others.
func (e *Error) exceeded() limit {
	if e == nil || e.Status != http.StatusTooManyRequests || e.Code == "lock_timeout" {
		return noLimit
	}
	switch reason := e.header.Get("Stripe-Rate-Limited-Reason"); {
	case reason == "resource-specific":
		return noLimit
	case strings.HasPrefix(reason, "endpoint-"):
		return endpointLimit
	default:
		return accountLimit
	}
}
