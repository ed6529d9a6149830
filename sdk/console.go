package sdk

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"syscall"

	"github.com/syncengine/sync-engine/internal/cliapp"
	"github.com/syncengine/sync-engine/internal/pipeio"
	"github.com/syncengine/sync-engine/internal/plaintext"
	"github.com/syncengine/sync-engine/protocol"
)

// console is a command's two outputs: messages on stdout, and for a person who
// has piped those elsewhere, what matters most of them on stderr.
type console struct {
	name    string
	stdout  io.Writer
	lines   *pipeio.Writer
	encoder *protocol.Encoder
	// showLogs is set where stdout goes to no program that would show them.
	showLogs bool
	// failure is the gravest error that was printed.
	failure error

	mu     sync.Mutex
	stderr io.Writer
}

// newConsole calls stop when stdout fails, so that idle work ends too.
func newConsole(name string, stdout, stderr io.Writer, stop context.CancelCauseFunc) *console {
	if os.Getenv("SYNC_ENGINE_CHILD") != "" {
		stderr = io.Discard // the engine shows what stdout says, and would show it twice
	}
	lines := pipeio.NewWriter(watchedWriter{stdout, stop})
	return &console{name: name, stdout: stdout, lines: lines, encoder: protocol.NewEncoder(lines), stderr: stderr}
}

// print writes messages to stdout, and returns the error that ends them.
func (c *console) print(messages protocol.Messages) error {
	for m, err := range messages {
		if err == nil {
			err = c.printOne(m)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *console) printOne(m protocol.Message) error {
	switch failure := m.Failure(); {
	case failure == nil:
		if m.Type == protocol.TypeLog && c.showLogs {
			c.showLog(c.name, m.Log)
		}
	case m.Type == protocol.TypeConnectionStatus && c.failure != nil:
		// It repeats the trace before it, which has the failure's type.
	default:
		if protocol.FailureOf(errors.Join(c.failure, failure)) != protocol.FailureOf(c.failure) {
			c.failure = failure
		}
		if failure.Stream == "" {
			c.show(c.name, failure.Text)
		} else {
			c.show(c.name, failure.Stream+": "+failure.Text)
		}
	}
	return c.encoder.Echo(m)
}

// finish reports err, flushes, and returns what decides the exit code.
func (c *console) finish(err error) error {
	signal, interrupted := errors.AsType[cliapp.Interrupted](err)
	switch {
	case interrupted:
		c.show(c.name, signal.Error())
	case err != nil:
		_ = c.printOne(asFailure(err).Message()) // if stdout is broken, Flush says so
	}
	flushErr := c.lines.Flush()
	if err == nil && flushErr != nil {
		c.show(c.name, flushErr.Error())
	}
	return errors.Join(c.failure, err, flushErr)
}

// beginWrite readies the console for the end of a pipe. There stdout may be a
// state file whose last line a crash tore, which a newline keeps apart from ours.
func (c *console) beginWrite() {
	c.showLogs = true
	if file, ok := c.stdout.(*os.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() && info.Size() > 0 {
			_, _ = c.lines.Write([]byte("\n")) // the next write would fail too
		}
	}
}

// showSource shows the logs and skipped streams of the source before us.
func (c *console) showSource(in protocol.Messages) protocol.Messages {
	return func(yield func(protocol.Message, error) bool) {
		for m, err := range in {
			if m.Type == protocol.TypeLog {
				c.showLog("source", m.Log)
			}
			if m.Type == protocol.TypeTrace && m.Trace.TraceType == protocol.TraceStreamStatus {
				if status := m.Trace.StreamStatus; status.Status == protocol.StatusSkipped {
					c.show("source", fmt.Sprintf("skipped %s: %s", status.Stream, status.Reason))
				}
			}
			if !yield(m, err) {
				return
			}
		}
	}
}

func (c *console) showLog(from string, log *protocol.Log) {
	if log.Level == protocol.LevelDebug {
		return
	}
	text := log.Text
	if log.Level != protocol.LevelInfo {
		text = fmt.Sprintf("%s: %s", log.Level, text)
	}
	for name, value := range protocol.Fields(log.Data) {
		text += fmt.Sprintf(" %s=%s", name, value)
	}
	c.show(from, text)
}

// show writes to stderr, without characters that would steer a terminal.
func (c *console) show(from, text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	fmt.Fprintf(c.stderr, "%s: %s\n", from, plaintext.Clean(text))
}

// watchedWriter is stdout, and calls stop when a write to it fails.
type watchedWriter struct {
	io.Writer
	stop context.CancelCauseFunc
}

func (w watchedWriter) Write(p []byte) (int, error) {
	n, err := w.Writer.Write(p)
	if errors.Is(err, syscall.EPIPE) {
		err = cliapp.Interrupted(syscall.SIGPIPE)
	} else if err != nil {
		err = fmt.Errorf("cannot write to stdout: %w", err)
	}
	if err != nil {
		w.stop(err)
	}
	return n, err
}
