package window

import (
	"flag"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

var draws = flag.Uint64("draws", 5, "how many histories TestBusyDaysFillTheEnd scans")

// With -v and many draws, this shows how much the end depends on where the bursts fall.
func TestBusyDaysFillTheEnd(t *testing.T) {
	for _, test := range []struct {
		name   string
		bursts []int
		want   float64
	}{
		{"no bursts", nil, 0.90},
		{"six bursts", []int{2000, 2000, 2000, 3000, 3000, 3000}, 0.80},
	} {
		t.Run(test.name, func(t *testing.T) {
			var busy []float64
			for seed := range *draws {
				random := rand.New(rand.NewPCG(seed, 1))
				created := withBusyDays(random, 150_000)
				const ordinary = 120_000
				for i, size := range test.bursts {
					copy(created[i*3000:], slices.Repeat(created[ordinary-1-i:][:1], size))
				}
				sent, _ := scan(t, 2*time.Second, newList(created))
				busy = append(busy, inUse(afterRampUp(sent)))
			}
			slices.Sort(busy)
			below, _ := slices.BinarySearch(busy, 0.90)
			median := busy[len(busy)/2]
			t.Logf("limit in use: median %.3f, from %.3f to %.3f; 90%% or more in %d of %d", median, busy[0], busy[len(busy)-1], len(busy)-below, len(busy))
			if median < test.want {
				t.Errorf("the median is below %.2f", test.want)
			}
		})
	}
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
