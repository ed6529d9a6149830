package engine_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/syncengine/sync-engine/engine"
	"github.com/syncengine/sync-engine/engine/store"
	"github.com/syncengine/sync-engine/protocol"
)

const (
	config    = protocol.ConfigError
	system    = protocol.SystemError
	transient = protocol.TransientError

	// firstPage earns the checkpoint 1, and twoPages 2 after it.
	firstPage = `record customer '{"id":1}'; checkpoint customer 1; `
	twoPages  = firstPage + `record customer '{"id":2}'; checkpoint customer 2; `
	// ackFirstPage takes in one record and acknowledges the checkpoint after it.
	ackFirstPage = `read -r line; read -r line; printf '%s\n' "$line"; `
	drain        = `cat >/dev/null; `
)

// Every misbehaviour gets a clear error of the right type, and leaves only the
// checkpoints that were earned.
func TestMisbehavingConnectors(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		hooks  hooks
		kind   protocol.FailureType
		says   string
		earned string // the checkpoint of customer
	}{
		"spec prints nothing":       {hooks{"source.spec": `true`}, system, "source sh: spec printed no spec message", ""},
		"spec fails, another hangs": {hooks{"source.spec": `exit 1`, "destination.spec": `stay`}, system, "source sh: spec exited with status 1", ""},
		"spec from the future":      {hooks{"source.spec": `echo '{"type":"spec","spec":{"protocol_version":2,"config":{}}}'`}, system, "protocol version 2", ""},
		"spec refers to a file":     {hooks{"source.spec": `echo '{"type":"spec","config":{"$ref":"other.json"}}'`}, system, "config schema in its spec cannot be used", ""},
		"check fails":               {hooks{"destination.check": `echo '{"type":"connection_status","status":"failed","message":"wrong password"}'`}, config, "destination sh: wrong password", ""},
		"check fails for now":       {hooks{"source.check": `echo '{"type":"connection_status","status":"failed","message":"down"}'; exit 3`}, transient, "source sh: down", ""},
		"check gives no answer":     {hooks{"source.check": `true`}, system, "no connection_status", ""},
		"discover gives no catalog": {hooks{"source.discover": `true`}, system, "no catalog", ""},
		"setup fails":               {hooks{"destination.setup": `fail config_error 'no such schema'; exit 2`}, config, "no such schema", ""},
		"setup is killed":           {hooks{"destination.setup": `kill -9 $$`}, transient, "setup was killed by SIGKILL", ""},
		"setup fails after junk":    {hooks{"destination.setup": `echo connecting; fail config_error 'no such schema'; exit 2`}, system, "setup printed a bad message on line 1", ""},
		"listed setup is refused":   {hooks{"source.spec": `echo '{"type":"spec","config":{},"commands":["setup"]}'`}, system, "setup printed a bad message on line 1", ""},

		"source prints junk":            {hooks{"source.read": firstPage + `echo oops; checkpoint customer 2; stay`}, system, `source sh: read printed a bad message on line 3: not a JSON object: "oops"`, "1"},
		"source tears its last line":    {hooks{"source.read": firstPage + `printf '{"type":"rec'`}, system, "line 3: invalid JSON", "1"},
		"source is killed in mid-line":  {hooks{"source.read": firstPage + `printf '{"type":"rec'; kill -9 $$`}, transient, "read was killed by SIGKILL", "1"},
		"source prints only on stderr":  {hooks{"source.read": `exec >&2; ` + firstPage}, system, "they belong on stdout", ""},
		"source exits 1":                {hooks{"source.read": firstPage + `echo 'it broke' >&2; exit 1`}, system, "read exited with status 1; its stderr ended with: it broke", "1"},
		"source exits 2":                {hooks{"source.read": `exit 2`}, config, "status 2", ""},
		"source exits 3":                {hooks{"source.read": `exit 3`}, transient, "status 3", ""},
		"source panics":                 {hooks{"source.read": `printf 'panic: x\n\ngoroutine 1 [running]:\n' >&2; exit 2`}, system, "status 2", ""},
		"source fails but exits 0":      {hooks{"source.read": firstPage + `fail config_error 'key revoked'`}, config, "key revoked", "1"},
		"source fails and stays":        {hooks{"source.read": firstPage + `fail system_error 'bug'; stay`}, system, "bug", "1"},
		"source leaves a stream undone": {hooks{"source.read": firstPage + `status invoice incomplete 'ran out'`}, system, "stream invoice: ended incomplete: ran out", "1"},
		"source sets the other config":  {hooks{"source.read": `role=destination; new_config '{}'`}, system, "destination_config control", ""},
		"worst failure decides":         {hooks{"source.read": `fail transient_error slow customer; fail config_error refused invoice`}, config, "stream customer: slow", ""},

		"destination prints junk":              {hooks{"source.read": twoPages, "destination.write": ackFirstPage + `echo oops; store`}, system, "destination sh: write printed a bad message on line 2", "1"},
		"destination echoes records":           {hooks{"destination.write": `cat`}, system, "write printed a record message", ""},
		"destination never acknowledges":       {hooks{"source.read": twoPages, "destination.write": drain}, system, "2 of 2 checkpoints not acknowledged", ""},
		"destination stops acknowledging":      {hooks{"source.read": twoPages, "destination.write": ackFirstPage + drain}, system, "1 of 2 checkpoints not acknowledged", "1"},
		"destination invents":                  {hooks{"source.read": twoPages, "destination.write": drain + `checkpoint customer 99`}, system, "not the next one it was sent", ""},
		"destination skips one":                {hooks{"source.read": twoPages, "destination.write": drain + `checkpoint customer 2`}, system, "not the next one it was sent", ""},
		"destination repeats one":              {hooks{"source.read": firstPage, "destination.write": `store; checkpoint customer 1`}, system, "never sent, or acknowledged one twice", "1"},
		"destination rounds a number":          {hooks{"source.read": `checkpoint customer 9007199254740993`, "destination.write": drain + `checkpoint customer 9007199254740992`}, system, "unchanged", ""},
		"destination exits at once":            {hooks{"source.read": `record customer '{"id":1}'`, "destination.write": `true`}, system, "before the end of its input", ""},
		"destination exits early":              {hooks{"source.read": twoPages + `stay`, "destination.write": ackFirstPage}, system, "before the end of its input", "1"},
		"destination exits under a flood":      {hooks{"source.read": `yes "$(record customer '{"id":1}')"`, "destination.write": `read -r line; exit 1`}, system, "write exited with status 1", ""},
		"destination is killed":                {hooks{"source.read": twoPages + `stay`, "destination.write": ackFirstPage + `kill -9 $$`}, transient, "write was killed by SIGKILL", "1"},
		"destination acknowledges after error": {hooks{"source.read": twoPages, "destination.write": ackFirstPage + `fail system_error 'row refused' invoice; store`}, system, "stream invoice: row refused", "1"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, test.hooks)
			summary, err := r.run()
			fails(t, err, test.kind, test.says)
			equal(t, "status", engine.Failed, summary.Status)
			equal(t, "the summary's failure", test.kind, summary.Error.FailureType)
			equal(t, "checkpoint", test.earned, r.stored()["customer"])
		})
	}
}

func TestNoStreamIsCompleteUnlessItWasDelivered(t *testing.T) {
	t.Parallel()
	summary, _ := newRig(t, hooks{"source.read": firstPage + `status customer complete`, "destination.write": drain}).run()
	equal(t, "statuses", map[string]protocol.Status{"customer": "incomplete", "invoice": "incomplete"}, statuses(summary))
}

func TestOneStreamFailsAndTheOthersFinish(t *testing.T) {
	t.Parallel()
	r := newRig(t, hooks{"source.read": `fail config_error refused invoice; status invoice complete; sleep 2.5; ` + twoPages})
	r.options.MaxRetries = 3
	summary, err := r.run()
	fails(t, err, config, "stream invoice: refused")
	equal(t, "statuses", map[string]protocol.Status{"customer": "complete", "invoice": "incomplete"}, statuses(summary))
	equal(t, "stored", map[string]string{"customer": "2"}, r.stored())
	equal(t, "attempts", 1, summary.Attempts)
}

func TestRetryResumesFromWhatIsStored(t *testing.T) {
	t.Parallel()
	// More failures than retries, but each attempt gets further.
	r := newRig(t, hooks{"source.read": `record customer '{"id":1}'; checkpoint customer $try; [ $try = 4 ] || fail transient_error busy`})
	r.options.MaxRetries, r.options.FullRefresh = 1, true
	equal(t, "attempts", 4, r.succeed().Attempts)
	equal(t, "cursors", "{}\n{\"customer\":1}\n{\"customer\":2}\n{\"customer\":3}", r.read("states"))
	equal(t, "setups", 4, r.calls("destination setup"))
}

func TestRetriesRunOut(t *testing.T) {
	t.Parallel()
	for name, read := range map[string]string{
		"only another stream gets further":   `checkpoint customer $try; fail transient_error busy invoice`,
		"the same checkpoint each time":      `checkpoint customer 1; fail transient_error busy`,
		"a new global one covers no records": `checkpoint global $try; fail transient_error busy`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, hooks{"source.read": read})
			r.options.MaxRetries = 2
			summary, err := r.run()
			fails(t, err, transient, "gave up after 2 retries")
			equal(t, "attempts", 3, summary.Attempts)
		})
	}
}

// brittleStates is a state store whose writes fail once there is a checkpoint.
type brittleStates struct {
	store.States
	lost chan struct{}
}

type brittleLease struct {
	store.Lease
	lost chan struct{}
}

func (s brittleStates) Acquire(ctx context.Context, id string) (store.Lease, error) {
	lease, err := s.States.Acquire(ctx, id)
	return brittleLease{lease, s.lost}, err
}

func (l brittleLease) Lost() <-chan struct{} { return l.lost }

func (l brittleLease) Save(ctx context.Context, state store.State) error {
	if !state.CheckpointAt.IsZero() {
		return protocol.Errorf(transient, "no space left on device")
	}
	return l.Lease.Save(ctx, state)
}

func TestFailedStateWriteFailsTheRun(t *testing.T) {
	t.Parallel()
	for name, read := range map[string]string{"at the end": firstPage, "on the way": firstPage + "stay"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, hooks{"source.read": read})
			r.stores.State, r.options.MaxRetries = brittleStates{States: r.stores.State}, 3
			summary, err := r.run()
			fails(t, err, system, "cannot store the checkpoints")
			equal(t, "attempts", 1, summary.Attempts)
		})
	}
}

func TestLostLeaseEndsTheRun(t *testing.T) {
	t.Parallel()
	r := newRig(t, hooks{"source.read": `trap '' TERM; : >"$here/reading"; stay`})
	lost := make(chan struct{})
	r.stores.State, r.options.StopTimeout = brittleStates{r.stores.State, lost}, time.Hour
	_, wait := r.start()
	r.awaitFile("reading")
	close(lost)
	if summary, err := wait(); !errors.Is(err, store.ErrLeaseLost) || summary.Status != engine.Failed {
		t.Errorf("got %s, %v", summary.Status, err)
	}
}

func TestAConnectorMayRefuseSetupAsItDoesAnyUnknownCommand(t *testing.T) {
	t.Parallel()
	const refusal = `fail config_error "there is no command $command"; exit 2`
	newRig(t, hooks{"source.setup": refusal, "source.no-such-command": refusal}).succeed()
}
