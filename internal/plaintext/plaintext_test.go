package plaintext

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

var cases = map[string]string{
	"naïve 名前 ✓":                "naïve 名前 ✓",
	"\x1b[1;31mred\x1b[0m":      "red",
	"\x1b]0;title\x07text":      "text",
	"\x1b]8;;link\x1b\\text":    "text",
	"\x1b\x1b[0m[2J":            "[2J",
	"over\rwritten\ttab":        "over written tab",
	"two\r\nlines":              "two\nlines",
	"c1 \u009b2J, raw \x9b":     "c1 2J, raw \uFFFD",
	"back\b\x7f\x00 \u202eflip": "back flip",
}

func TestClean(t *testing.T) {
	for text, want := range cases {
		if got := Clean(text); got != want {
			t.Errorf("Clean(%q) = %q, want %q", text, got, want)
		}
	}
}

func FuzzClean(f *testing.F) {
	for text := range cases {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if line := Line(text); !utf8.ValidString(line) || strings.ContainsFunc(line, unicode.IsControl) {
			t.Errorf("Line(%q) = %q", text, line)
		}
		document, _ := json.Marshal([]string{text})
		escaped := JSON(document)
		var want, got any
		_ = json.Unmarshal(document, &want)
		if json.Unmarshal(escaped, &got) != nil || !reflect.DeepEqual(want, got) || strings.ContainsFunc(string(escaped), unicode.IsControl) {
			t.Errorf("JSON(%q) = %q", document, escaped)
		}
	})
}
