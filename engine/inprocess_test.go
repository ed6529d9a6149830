package engine_test

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	json "github.com/goccy/go-json"

	"github.com/syncengine/sync-engine/engine/store"
	"github.com/syncengine/sync-engine/protocol"
)

// scriptedSource reads the stream "number" as it is told to.
type scriptedSource struct {
	counter
	read protocol.Messages
}

func (s scriptedSource) Read(context.Context, protocol.Params) protocol.Messages { return s.read }

type scriptedDestination struct {
	configless
	write func(in protocol.Messages) protocol.Messages
}

func (d scriptedDestination) Write(_ context.Context, _ protocol.Params, in protocol.Messages) protocol.Messages {
	return d.write(in)
}

func numberState(data []byte) protocol.Message {
	return protocol.SourceState{StateType: protocol.StateStream, Stream: "number", Data: data}.Message()
}

func TestConnectorsInThisProcessAreValidatedToo(t *testing.T) {
	t.Parallel()
	for says, m := range map[string]protocol.Message{
		"not valid JSON": protocol.Record{Stream: "number", Data: json.RawMessage(`{"n":}`)}.Message(),
		"no payload":     {Type: protocol.TypeRecord},
	} {
		r := newRig(t, nil)
		r.sync.Source = scriptedSource{read: protocol.MessagesOf(m, numberState([]byte("1")))}
		_, err := r.run()
		fails(t, err, system, says)
		equal(t, "written", "", r.read("written"))
	}
}

func TestDestinationInThisProcessMustTakeAllItsInput(t *testing.T) {
	t.Parallel()
	for _, takes := range []int{0, 1} {
		r := newRig(t, nil)
		r.sync.Source = counter{}
		r.sync.Destination = scriptedDestination{write: func(in protocol.Messages) protocol.Messages {
			if takes > 0 {
				in(func(protocol.Message, error) bool { return false })
			}
			return protocol.MessagesOf()
		}}
		_, err := r.run()
		fails(t, err, system, "write ended before the end of its input")
	}
}

// hoardingSource passes on another's messages only once it has them all.
type hoardingSource struct{ protocol.Source }

func (s hoardingSource) Read(ctx context.Context, p protocol.Params) protocol.Messages {
	all, _ := protocol.Collect(s.Source.Read(ctx, p))
	return protocol.MessagesOf(all...)
}

func TestConnectorsInThisProcessMayKeepRecords(t *testing.T) {
	t.Parallel()
	const (
		first  = `{"type":"record","record":{"stream":"customer","data":{"id":1},"emitted_at":"now"}}` + "\n"
		second = `{"type":"record","record":{"stream":"invoice","data":{"id":2},"emitted_at":"now"}}`
	)
	scripts := hooks{"source.read": "printf '" + first + second + "'", "destination.spec": envelopeSpec}

	r := newRig(t, scripts)
	r.sync.Source = hoardingSource{r.sync.Source}
	r.succeed()
	equal(t, "what a source kept", first+second, r.read("written"))

	var kept strings.Builder
	r = newRig(t, scripts)
	r.sync.Destination = scriptedDestination{write: func(in protocol.Messages) protocol.Messages {
		all, _ := protocol.Collect(in)
		for _, m := range all {
			_ = protocol.NewEncoder(&kept).Encode(m)
		}
		return protocol.MessagesOf()
	}}
	r.succeed()
	equal(t, "what a destination kept", first+second+"\n", kept.String())
}

func TestSlowDestinationSlowsTheSource(t *testing.T) {
	t.Parallel()
	const total, mostAhead = 8_000, 4 << 10 // of 1 KiB each
	record := protocol.Record{Stream: "number", Data: fmt.Appendf(nil, `{"n":"%01000d"}`, 0)}.Message()
	var sent atomic.Int64
	r := newRig(t, hooks{"destination.write": `await go; wc -l | tr -d ' ' >"$here/lines"`})
	r.sync.Source = scriptedSource{read: func(yield func(protocol.Message, error) bool) {
		for sent.Load() < total && yield(record, nil) {
			sent.Add(1)
		}
	}}
	_, wait := r.start()
	eventually(t, "the source to be held up", func() bool {
		before := sent.Load()
		time.Sleep(300 * time.Millisecond)
		return before > 0 && sent.Load() == before
	})
	if ahead := sent.Load(); ahead > mostAhead {
		t.Errorf("the source got %d records ahead", ahead)
	}
	r.write("go", "")
	_, err := wait()
	must(t, err)
	equal(t, "lines", fmt.Sprint(total), r.read("lines"))
}

// Not parallel, since it weighs the heap.
func TestOwedCheckpointsDoNotGrowTheEngine(t *testing.T) {
	const total = 200 // of 100 KB each
	padding := strings.Repeat("x", 100_000)
	cursor := func(n int) protocol.Message { return numberState(fmt.Appendf(nil, `"%s%d"`, padding, n)) }
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	r := newRig(t, nil)
	r.sync.Source = scriptedSource{read: func(yield func(protocol.Message, error) bool) {
		for n := 0; n < total && yield(cursor(n), nil); n++ {
		}
	}}
	r.sync.Destination = scriptedDestination{write: func(in protocol.Messages) protocol.Messages {
		return func(yield func(protocol.Message, error) bool) {
			before := heap()
			for _, err := range in {
				if err != nil {
					t.Error(err)
				}
			}
			if grown := heap() - before; grown > 5<<20 {
				t.Errorf("the heap grew by %d MB", grown>>20)
			}
			for n := 0; n < total && yield(cursor(n), nil); n++ {
			}
		}
	}}
	equal(t, "checkpoints", total, r.succeed().Checkpoints)
}

// gatedStates counts writes, and holds up those with a checkpoint until open is closed.
type gatedStates struct {
	store.States
	store.Lease
	open   chan struct{}
	writes int
}

func (g *gatedStates) Acquire(ctx context.Context, id string) (_ store.Lease, err error) {
	g.Lease, err = g.States.Acquire(ctx, id)
	return g, err
}

func (g *gatedStates) Save(ctx context.Context, state store.State) error {
	if !state.CheckpointAt.IsZero() {
		g.writes++
		<-g.open
	}
	return g.Lease.Save(ctx, state)
}

func TestCheckpointWritesAreCoalesced(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	states := &gatedStates{States: r.stores.State, open: make(chan struct{})}
	r.stores.State = states
	r.sync.Source = scriptedSource{read: func(yield func(protocol.Message, error) bool) {
		defer close(states.open)
		for n := 1; n <= 1000 && yield(numberState(fmt.Append(nil, n)), nil); n++ {
		}
	}}
	r.sync.Destination = printer{}
	r.succeed()
	equal(t, "stored", map[string]string{"number": "1000"}, r.stored())
	if states.writes > 3 {
		t.Errorf("1000 checkpoints took %d writes", states.writes)
	}
}
