package window

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// idealScan is a yardstick for the scheduler. It uses the whole limit from its
// first request, wastes none, keeps every busy day for the end, and reads a burst
// from both ends as soon as a reply shows it. It knows all about the list but
// where the bursts are. It returns when each request was sent.
func idealScan(random *rand.Rand, latency time.Duration, bursts []int) (sent []time.Duration) {
	const pages, onBusyDays = 1500, 300
	type end struct {
		due  time.Duration
		left int
	}
	outsideBursts := pages
	for _, size := range bursts {
		outsideBursts -= size / PageSize
	}
	hidden := map[int][]int{} // the sizes of the bursts that each page runs into
	for _, size := range bursts {
		page := random.IntN(outsideBursts - onBusyDays)
		hidden[page] = append(hidden[page], size)
	}

	var ends []end
	for now, page := time.Duration(0), 0; len(sent) < pages; now += stripeGap {
		if i := slices.IndexFunc(ends, func(e end) bool { return e.left > 0 && e.due <= now }); i >= 0 {
			ends[i] = end{now + latency, ends[i].left - 1}
			sent = append(sent, now)
		} else if page < outsideBursts {
			for _, size := range hidden[page] {
				half := end{now + latency, size / PageSize / 2}
				ends = append(ends, half, half)
			}
			page++
			sent = append(sent, now)
		}
	}
	return sent
}

// With -v, this shows the figures that docs/performance.md gives for an ideal scan.
func TestEvenAnIdealScanIsLeftIdleByBursts(t *testing.T) {
	share := func(bursts []int) float64 {
		return shareAtNineTenths(t, overDraws(1001, func(random *rand.Rand) float64 {
			return inUse(idealScan(random, 2*time.Second, bursts))
		}))
	}
	if without, with := share(nil), share(sixBursts); without < 1 || with < 0.45 || with > 0.6 {
		t.Errorf("%.2f of histories reach 90%% with no bursts and %.2f with six; want all, and about half", without, with)
	}
}
