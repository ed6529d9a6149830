package window

import (
	"flag"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

var draws = flag.Uint64("draws", 5, "how many histories TestBusyDaysFillTheEnd scans")

// sixBursts is the sizes of those in the benchmark.
var sixBursts = []int{2000, 2000, 2000, 3000, 3000, 3000}

// With -v and many draws, this shows how much the end depends on where the bursts fall.
func TestBusyDaysFillTheEnd(t *testing.T) {
	for _, test := range []struct {
		name   string
		bursts []int
		want   float64
	}{
		{"no bursts", nil, 0.90},
		{"six bursts", sixBursts, 0.80},
	} {
		t.Run(test.name, func(t *testing.T) {
			busy := overDraws(*draws, func(random *rand.Rand) float64 {
				created := withBusyDays(random, 150_000)
				const ordinary = 120_000
				for i, size := range test.bursts {
					copy(created[i*3000:], slices.Repeat(created[ordinary-1-i:][:1], size))
				}
				sent, _ := scan(t, 2*time.Second, newList(created))
				return inUse(afterRampUp(sent))
			})
			if shareAtNineTenths(t, busy); busy[len(busy)/2] < test.want {
				t.Errorf("the median is below %.2f", test.want)
			}
		})
	}
}

// overDraws returns a figure for each of n seeds, in rising order.
func overDraws(n uint64, figure func(*rand.Rand) float64) (figures []float64) {
	for seed := range n {
		figures = append(figures, figure(rand.New(rand.NewPCG(seed, 1))))
	}
	slices.Sort(figures)
	return figures
}

// shareAtNineTenths logs how busy the limit was over the draws, and returns the share that reached 90%.
func shareAtNineTenths(t *testing.T, busy []float64) float64 {
	t.Helper()
	below, _ := slices.BinarySearch(busy, 0.90)
	reached := len(busy) - below
	t.Logf("limit in use: median %.3f, from %.3f to %.3f; 90%% or more in %d of %d", busy[len(busy)/2], busy[0], busy[len(busy)-1], reached, len(busy))
	return float64(reached) / float64(len(busy))
}

func TestASnapshotHoldsTheWindowsThatWait(t *testing.T) {
	l := newList(withBusyDays(rand.New(rand.NewPCG(1, 1)), 30_000))
	mostWaiting := 0
	l.afterReply = func(time.Duration) {
		mostWaiting = max(mostWaiting, len(l.plan.Windows)-l.plan.reading())
		if l.plan.pages%20 != 0 {
			return
		}
		resumed := &list{created: l.created, emitted: slices.Clone(l.emitted)}
		for _, w := range l.plan.Snapshot() {
			resumed.plan.Windows = append(resumed.plan.Windows, &w)
			resumed.ask(&w, 0)
		}
		scan(t, 300*time.Millisecond, resumed) // fails unless the two make every object once
	}
	scan(t, 300*time.Millisecond, l)
	if mostWaiting < 3 {
		t.Errorf("of six busy days, %d were set aside", mostWaiting)
	}
}

func TestWindowsThatWaitAreBounded(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	age := func() float64 { return random.Float64() * 20 * year }
	l := newList(append(times(300_000, age), busyDays(random, 140, age)...))
	most := 0
	l.afterReply = func(time.Duration) { most = max(most, len(l.plan.Windows)) }
	if scan(t, 2*time.Second, l); most != maxWindows {
		t.Errorf("with 140 busy days, at most %d windows were open, want %d", most, maxWindows)
	}
}
