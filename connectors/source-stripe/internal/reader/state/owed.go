package state

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/syncengine/sync-engine/connectors/source-stripe/internal/catalog"
	"github.com/syncengine/sync-engine/internal/backoff"
	"github.com/syncengine/sync-engine/protocol"
)

const (
	// maxOwed bounds the debts of one stream of one account.
	maxOwed = 100
	// maxNamed is how many of them its failure names.
	maxNamed = 5
	// lasting is the number of failures from which a debt is no transient error. The engine
	// would retry the run for as long as anything else in the stream gets further.
	lasting = 3
)

var owedBackoff = backoff.Policy{First: time.Second, Max: 10 * time.Minute}

// Debt is an object that a stream lacks because reading it failed, though the cursor may have passed its event.
type Debt struct {
	Stream string `json:"stream"`
	// Root and ID name the object. Only, if set, is the stream of the one list below it that failed.
	Root string `json:"root"`
	ID   string `json:"id"`
	Only string `json:"only,omitempty"`
}

// owed is a debt as it is stored.
type owed struct {
	Debt
	Failures int `json:"failures"`

	// These are set once it has failed in this read.
	err     error
	retryAt time.Time
}

// Owe stores that reading an object failed, unless its stream owes too many already.
func (a *Account) Owe(d Debt, err error) (stored bool) {
	defer a.store.lock().Unlock()
	c := a.editCursor()
	i := slices.IndexFunc(c.Owed, func(o owed) bool { return o.Debt == d })
	if i < 0 {
		if len(a.owedTo(d.Stream)) >= maxOwed {
			return false
		}
		i, c.Owed = len(c.Owed), append(c.Owed, owed{Debt: d})
	}
	o := &c.Owed[i]
	o.Failures++
	o.err, o.retryAt = err, time.Now().Add(owedBackoff.Delay(o.Failures))
	a.store.save(o.Failures == 1) // before a scan's position passes the object
	return true
}

// Owes reports whether one of a root's objects is owed to any stream.
func (a *Account) Owes(root *catalog.Stream, id string) bool {
	defer a.store.lock().Unlock()
	return slices.ContainsFunc(a.cursor.Owed, func(o owed) bool { return o.Root == root.Name && o.ID == id })
}

func (a *Account) owedTo(stream string) []owed {
	return slices.DeleteFunc(slices.Clone(a.cursor.Owed), func(o owed) bool { return o.Stream != stream })
}

// DueDebts returns the debts to try again, with their counts of failures: each
// once in a read, and in a live one again after ever longer pauses.
func (a *Account) DueDebts() map[Debt]int {
	defer a.store.lock().Unlock()
	due := map[Debt]int{}
	for _, o := range a.cursor.Owed {
		if o.err == nil || a.store.opts.Live && !time.Now().Before(o.retryAt) {
			due[o.Debt] = o.Failures
		}
	}
	return due
}

// Repay forgets a debt whose object has been emitted, unless it has failed again since it was due.
func (a *Account) Repay(d Debt, failures int) {
	defer a.store.lock().Unlock()
	c := a.editCursor()
	c.Owed = slices.DeleteFunc(c.Owed, func(o owed) bool { return o.Debt == d && o.Failures == failures })
	a.store.save(false)
}

// FailOwing ends every stream with an error that still lacks an object which failed in this read.
func (s *Store) FailOwing() {
	defer s.lock().Unlock()
	for _, a := range s.accounts {
		owing := map[*catalog.Stream][]owed{}
		for _, o := range a.cursor.Owed {
			if stream := s.opts.Catalog.Stream(o.Stream); o.err != nil {
				owing[stream] = append(owing[stream], o)
			}
		}
		for stream, debts := range owing {
			// Not a.fail, which would hold the stream's cursor back.
			if !a.streams[stream].is(skipped, failed) {
				s.check(s.opts.Out.Fail(stream.Name, a.owingError(debts)))
			}
		}
	}
}

func (a *Account) owingError(debts []owed) error {
	failure := protocol.TransientError
	var names []string
	for _, o := range debts {
		if o.Failures >= lasting || protocol.FailureOf(o.err) != protocol.TransientError {
			failure = protocol.SystemError
		}
		names = append(names, o.Root+" "+o.ID)
	}
	if len(names) > maxNamed {
		names = append(names[:maxNamed], fmt.Sprintf("and %d more", len(names)-maxNamed))
	}
	return protocol.Errorf(failure, "%s could not be read: %w; that holds up nothing else, and each run tries again. If it lasts, ask Stripe's support",
		a.Named(strings.Join(names, ", ")), debts[0].err)
}
