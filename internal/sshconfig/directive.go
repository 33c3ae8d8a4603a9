package sshconfig

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"

	"github.com/sshdial/sshdial/internal/fault"
)

// directive is a line whose syntax is checked. What it does depends on the host.
type directive struct {
	keyword  *keyword // nil when unknown
	written  string   // the keyword as written
	origin   Origin
	words    []string
	criteria []criterion // of a Match
}

func configError(err error, hint string) error {
	return &fault.Error{Stage: fault.Config, Hint: hint, Err: err}
}

// errorAt blames err on a keyword at an origin, unless it has been placed already.
func errorAt(origin Origin, name string, err error) error {
	if _, placed := errors.AsType[*fault.Error](err); placed || err == nil {
		return err
	}
	return hintAt(origin, name, err, "")
}

func hintAt(origin Origin, name string, err error, hint string) error {
	if origin != (Origin{}) {
		name = origin.String() + ": " + name
	}
	return configError(fmt.Errorf("%s: %w", name, err), hint)
}

func (x index) parseFile(path, text string) ([]directive, error) {
	return x.parse(strings.Split(text, "\n"), Origin{path, 1})
}

// scan is parseFile for a text too large to keep as directives. It can run once, and stops after the first error.
func (x index) scan(path string, text io.Reader) iter.Seq2[directive, error] {
	return func(yield func(directive, error) bool) {
		lines := bufio.NewReader(text)
		start, _ := lines.Peek(lines.Size()) // a failure comes again below
		end := lineEnd(start)
		for l := (line{number: 1}); ; l.number++ {
			raw, readErr := lines.ReadString(end)
			if readErr != nil && !errors.Is(readErr, io.EOF) {
				yield(directive{}, errorAt(Origin{path, l.number}, "reading ssh_config", readErr))
				return
			}
			if raw = trimLine(raw); raw != "" {
				l.keyword, l.rest = cutKeyword(raw)
				if d, err := x.parseLine(path, l); !yield(d, err) || err != nil {
					return
				}
			}
			if readErr != nil {
				return
			}
		}
	}
}

// lineEnd tells from the start of a file how its lines end. One with CR alone would else pass for one long Host line.
func lineEnd(start []byte) byte {
	if !bytes.Contains(start, []byte("\n")) && bytes.Contains(bytes.TrimSuffix(start, []byte("\r")), []byte("\r")) {
		return '\r'
	}
	return '\n'
}

// directivesOf is what scan gives, for directives that have been parsed already.
func directivesOf(directives []directive) iter.Seq2[directive, error] {
	return func(yield func(directive, error) bool) {
		for _, d := range directives {
			if !yield(d, nil) {
				return
			}
		}
	}
}

func (x index) parse(lines []string, first Origin) ([]directive, error) {
	split, err := splitLines(lines, first.Line)
	if err != nil {
		return nil, configError(err, "")
	}
	directives := make([]directive, len(split))
	for i, l := range split {
		if directives[i], err = x.parseLine(first.File, l); err != nil {
			return nil, err
		}
	}
	return directives, nil
}

func (x index) parseLine(path string, l line) (directive, error) {
	d := directive{keyword: x[lower(l.keyword)], written: l.keyword, origin: Origin{path, l.number}}
	if len(l.keyword) > 40 {
		d.written = "(a long word)" // the file may be a private key
	}
	if err := d.parseArguments(l.rest); err != nil {
		return d, errorAt(d.origin, d.written, err)
	}
	return d, nil
}

func (d *directive) parseArguments(text string) error {
	if text == "" {
		return errNoValue
	}
	words, err := splitWords(text, true)
	if err != nil || d.keyword == nil {
		return err
	}
	switch a := (arguments{words: words, raw: text}); d.keyword.name {
	case "Match":
		d.criteria, err = parseCriteria(words)
	case "Host", "Include":
		d.words, err = list(verbatim)(a)
	default:
		d.words, err = d.keyword.syntax(a)
	}
	return err
}

// CheckOptions checks the syntax of options in the form of ssh -o. It reads no ssh_config.
func CheckOptions(options []string) error {
	_, err := newIndex().parseOptions(options)
	return err
}

// SetsTrust reports whether options say anything about host keys or credentials.
func SetsTrust(options []string) bool {
	directives, _ := newIndex().parseOptions(options)
	return slices.ContainsFunc(directives, func(d directive) bool {
		return d.keyword != nil && slices.ContainsFunc([]string{"HostKey", "KnownHosts", "CheckHostIP", "CASignature", "Identit", "Certificate", "Authentication"},
			func(part string) bool { return strings.Contains(d.keyword.name, part) })
	})
}

func (x index) parseOptions(options []string) ([]directive, error) {
	for i, option := range options {
		if strings.Contains(option, "\x00") {
			return nil, configError(fmt.Errorf("%s holds a NUL byte", Origin{Line: i + 1}), "")
		}
	}
	directives, err := x.parse(options, Origin{Line: 1})
	if err != nil {
		return nil, err
	}
	ignored := ""
	for _, d := range directives {
		switch {
		case d.keyword == nil && !matchFolded(ignored, d.written):
			return nil, hintAt(d.origin, d.written, errors.New("unknown keyword"), suggestKeyword(d.written))
		case d.keyword == nil:
		case slices.Contains([]string{"Host", "Match", "Include"}, d.keyword.name):
			return nil, errorAt(d.origin, d.written, errors.New("it can stand in a file only"))
		case d.keyword.name == "IgnoreUnknown" && ignored == "":
			ignored = d.words[0]
		case d.keyword.name == "ProxyJump":
			jumps, _ := parseJumps(d.words[0])
			if err := checkJumps(jumps); err != nil {
				return nil, errorAt(d.origin, d.written, err)
			}
		}
	}
	return directives, nil
}

func suggestKeyword(written string) string {
	var names []string
	for _, k := range keywords() {
		names = append(names, k.name)
	}
	if nearest := fault.Nearest(written, names); nearest != "" {
		return "did you mean " + nearest + "?"
	}
	return ""
}
