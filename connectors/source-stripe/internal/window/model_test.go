package window

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sort"
	"strconv"
	"testing"
	"time"
)

const (
	epoch = 1_700_000_000
	year  = 365 * 24 * 3600
)

// A history returns the creation times of n objects.
type history func(random *rand.Rand, n int) []int64

func times(n int, age func() float64) []int64 {
	created := make([]int64, n)
	for i := range created {
		created[i] = epoch - int64(age())
	}
	return created
}

var histories = map[string]history{
	"even": func(r *rand.Rand, n int) []int64 { return times(n, func() float64 { return r.Float64() * year }) },
	"growing": func(r *rand.Rand, n int) []int64 {
		return times(n, func() float64 { return math.Pow(r.Float64(), 4) * 8 * year })
	},
	"shrinking": func(r *rand.Rand, n int) []int64 {
		return times(n, func() float64 { return (1 - math.Pow(r.Float64(), 4)) * 8 * year })
	},
	"clustered": func(r *rand.Rand, n int) []int64 {
		starts := times(12, func() float64 { return r.Float64() * 5 * year })
		return times(n, func() float64 {
			if r.IntN(10) == 0 {
				return r.Float64() * 5 * year
			}
			return float64(epoch-starts[r.IntN(len(starts))]) + r.ExpFloat64()*20_000
		})
	},
}

// withBursts moves objects of a history into a few single seconds.
func withBursts(r *rand.Rand, created []int64, bursts, size int) []int64 {
	for b := range bursts {
		at := created[len(created)-1-r.IntN(len(created)/2)]
		for i := range size {
			created[b*size+i] = at
		}
	}
	return created
}

// list is one endpoint under a scan, in simulated time.
type list struct {
	created  []int64 // newest first; an object's id is its index
	emitted  []int
	plan     Plan
	queue    []*request
	onWire   []*request
	nextSlot time.Duration
}

type request struct {
	window      *Window
	asked, sent time.Duration
	climb       *Window // its request is for this range, and not for the window's next page
	with        *request
	answered    bool
}

func newList(created []int64) *list {
	slices.Sort(created)
	slices.Reverse(created)
	l := &list{created: created, emitted: make([]int, len(created)), plan: Plan{Windows: []*Window{{}}}}
	l.ask(l.plan.Windows[0], 0)
	return l
}

func (l *list) ask(w *Window, now time.Duration) {
	at := len(l.queue)
	if w.InBurst() {
		at = 0
	}
	down := &request{window: w, asked: now}
	if up, ok := l.plan.Climb(w); ok {
		down.with = &request{window: w, asked: now, climb: &up, with: down}
		l.queue = slices.Insert(l.queue, at, down.with)
	}
	l.queue = slices.Insert(l.queue, at, down)
}

// page is Stripe's answer to a request for w.
func (l *list) page(w *Window) (page Page, ids []string) {
	from := sort.Search(len(l.created), func(i int) bool { return w.Before == 0 || l.created[i] < w.Before })
	end := sort.Search(len(l.created), func(i int) bool { return l.created[i] < w.From })
	if after, err := strconv.Atoi(w.After); err == nil {
		from = after + 1
	}
	if above, err := strconv.Atoi(w.Above); err == nil {
		from, end = max(from, above-PageSize), above
	}
	to := min(from+PageSize, end)
	page.HasMore = to < end
	if to > from {
		page.First, page.Last, page.LastID = l.created[from], l.created[to-1], strconv.Itoa(to-1)
	}
	for i := from; i < to; i++ {
		ids = append(ids, strconv.Itoa(i))
	}
	return page, ids
}

func (l *list) answer(r *request, now time.Duration) {
	if r.answered = true; r.with != nil && !r.with.answered {
		return
	}
	w := r.window
	page, down := l.page(w)
	var upPage Page
	var up []string
	if r.with != nil {
		upPage, up = l.page(cmp.Or(r.climb, r.with.climb))
	}
	newDown, newUp := w.Meet(down, up, upPage)
	for _, id := range slices.Concat(down[:newDown], up[len(up)-newUp:]) {
		if i, _ := strconv.Atoi(id); w.Holds(l.created[i]) {
			l.emitted[i]++
		}
	}
	load := Load{Waited: r.sent - r.asked, Took: now - r.sent, Queued: len(l.queue)}
	finished := l.plan.Advance(w, page)
	added := l.plan.Grow(load)
	if !finished {
		l.ask(w, now)
	}
	for _, w := range added {
		l.ask(w, now)
	}
}

// The limiter's gaps at 25 requests a second to an endpoint and 50 in all, less its headroom.
const (
	endpointGap = time.Second / 24
	accountGap  = time.Second / 49
	tick        = accountGap / 4
)

// scan reads the lists to their ends, and returns when each request was sent and the last answered.
func scan(t *testing.T, latency time.Duration, lists ...*list) (sent []time.Duration, now time.Duration) {
	var nextSlot time.Duration
	for ; slices.ContainsFunc(lists, func(l *list) bool { return len(l.plan.Windows) > 0 }); now += tick {
		for _, l := range lists {
			for len(l.onWire) > 0 && l.onWire[0].sent+latency <= now {
				l.answer(l.onWire[0], now)
				l.onWire = l.onWire[1:]
			}
		}
		slices.SortFunc(lists, func(a, b *list) int { return int(a.nextSlot - b.nextSlot) })
		for _, l := range lists {
			if len(l.queue) > 0 && l.nextSlot <= now+time.Microsecond && nextSlot <= now+time.Microsecond {
				l.queue[0].sent, l.nextSlot, nextSlot = now, max(l.nextSlot, now-tick)+endpointGap, now+accountGap
				l.onWire, l.queue, sent = append(l.onWire, l.queue[0]), l.queue[1:], append(sent, now)
			}
		}
	}
	for _, l := range lists {
		if i := slices.IndexFunc(l.emitted, func(n int) bool { return n != 1 }); i >= 0 {
			t.Fatalf("object %d was emitted %d times", i, l.emitted[i])
		}
	}
	return sent, now
}

func eachHistory(t *testing.T, test func(t *testing.T, random *rand.Rand, h history)) {
	for name, h := range histories {
		for seed := range uint64(2) {
			t.Run(fmt.Sprint(name, seed), func(t *testing.T) { test(t, rand.New(rand.NewPCG(seed, 1)), h) })
		}
	}
}

func TestThreeListsReachTheLimitWithLittleWaste(t *testing.T) {
	eachHistory(t, func(t *testing.T, random *rand.Rand, h history) {
		var lists []*list
		for range 3 {
			lists = append(lists, newList(withBursts(random, h(random, 50_000), 2, 2000)))
		}
		sent, took := scan(t, 300*time.Millisecond, lists...)
		t.Logf("%d requests in %v", len(sent), took)
		if len(sent) > 1650 {
			t.Errorf("1,500 pages took %d requests", len(sent))
		}
	})
}

func TestSlowRepliesKeepTheEndpointBusy(t *testing.T) {
	eachHistory(t, func(t *testing.T, random *rand.Rand, h history) {
		sent, took := scan(t, 2*time.Second, newList(withBursts(random, h(random, 150_000), 3, 2000)))
		middle := sent[len(sent)/10 : len(sent)*9/10]
		busy := float64(len(middle)) / (middle[len(middle)-1] - middle[0]).Seconds() / 25
		t.Logf("%d requests in %v, %.0f%% busy from %v to %v", len(sent), took, 100*busy, middle[0], middle[len(middle)-1])
		if len(sent) > 1650 || busy < 0.9 {
			t.Errorf("1,500 pages took %d requests, and the middle four fifths of them kept the endpoint %.0f%% busy", len(sent), 100*busy)
		}
	})
}

func TestAShortListIsSplitLittle(t *testing.T) {
	eachHistory(t, func(t *testing.T, random *rand.Rand, h history) {
		for objects, most := range map[int]int{0: 1, 100: 1, 250: 3, 1000: 13} {
			if sent, _ := scan(t, 300*time.Millisecond, newList(h(random, objects))); len(sent) > most {
				t.Errorf("%d objects took %d requests, want at most %d", objects, len(sent), most)
			}
		}
	})
}

func TestNothingIsSplitWhileTheLimiterIsTheBottleneck(t *testing.T) {
	if sent, _ := scan(t, 10*time.Millisecond, newList(histories["even"](rand.New(rand.NewPCG(1, 1)), 20_000))); len(sent) != 200 {
		t.Errorf("200 pages took %d requests", len(sent))
	}
}
