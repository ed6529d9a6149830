// Package plaintext makes an untrusted program's text safe to show: nothing in
// it can move a terminal's cursor, change its state or reorder a line.
package plaintext

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// escapes matches the sequences whose parameters would be left as litter if
// only their control characters were dropped.
var escapes = regexp.MustCompile(`\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)`)

func unsafe(r rune) bool {
	return unicode.IsControl(r) || unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Clean drops escape sequences and control characters. It keeps line feeds, and
// turns tabs and lone carriage returns into spaces.
func Clean(text string) string {
	if strings.Contains(text, "\x1b") {
		text = escapes.ReplaceAllString(text, "")
	}
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\t' || r == '\r':
			return ' '
		case r != '\n' && unsafe(r):
			return -1
		}
		return r
	}, strings.ReplaceAll(text, "\r\n", "\n"))
}

// Line is Clean for text that must stay on one line.
func Line(text string) string { return strings.ReplaceAll(Clean(text), "\n", " ") }

// JSON escapes the control characters that JSON allows in a string as they are.
func JSON(document []byte) []byte {
	out := make([]byte, 0, len(document))
	for _, r := range string(document) {
		switch {
		case r >= ' ' && unsafe(r):
			out = fmt.Appendf(out, `\u%04x`, r)
		case r != '\r':
			out = utf8.AppendRune(out, r)
		}
	}
	return out
}
