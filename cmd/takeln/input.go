package main

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"unicode"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/takeln/takeln/internal/input"
)

// readText reads UTF-8, or the UTF-16 that a byte-order mark announces.
func readText(r io.Reader) ([]byte, error) {
	decoded := transform.NewReader(r, textunicode.BOMOverride(transform.Nop))
	text, err := io.ReadAll(io.LimitReader(decoded, input.MaxBytes+1))
	if len(text) > input.MaxBytes {
		return nil, fmt.Errorf("it is larger than the limit of %d bytes", input.MaxBytes)
	}
	return text, err
}

func readFile(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return readText(f)
}

// readValue reads the JSON of an answer or a signal from a file, or from standard input for "-".
func (a *app) readValue(ctx context.Context, path string) (value []byte, err error) {
	if path == "-" {
		path = "standard input"
		value, err = a.readStdin(ctx)
	} else {
		value, err = readFile(path)
	}
	switch {
	case err == nil:
		return value, nil
	case strings.IndexAny(path, `{["`) == 0:
		return nil, errors.New("FILE names a file, and is not the JSON itself; to send JSON from the shell, pipe it in and give - as FILE")
	default:
		return nil, fmt.Errorf("reading %s: %w", path, withoutPath(err))
	}
}

// readStdin gives up on an interrupt, which a read by itself would outlast.
func (a *app) readStdin(ctx context.Context) ([]byte, error) {
	if isTerminal(a.stdin) {
		a.note("Type the JSON, then end the input with Ctrl-D (on Windows, Ctrl-Z and Enter).")
	}
	var text []byte
	read := make(chan error, 1)
	go func() {
		var err error
		text, err = readText(a.stdin)
		read <- err
	}()
	select {
	case err := <-read:
		return text, err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

// readKeys returns the keys in the key file, or else in the environment.
func (a *app) readKeys() ([][]byte, error) {
	path := cmp.Or(a.keyFile, a.getenv(envKeyFile))
	if path == "" {
		return parseKeys(envKeys, a.getenv(envKeys))
	}
	text, err := readFile(path)
	if err != nil {
		if keys, _ := parseKeys("", path); len(keys) > 0 {
			return nil, errors.New("the key file's name is itself a key; put keys in a file, or in " + envKeys)
		}
		return nil, fmt.Errorf("reading the key file %s: %w", path, withoutPath(err))
	}
	keys, err := parseKeys(path, string(text))
	if err == nil && len(keys) == 0 {
		return nil, fmt.Errorf("the key file %s has no keys", path)
	}
	return keys, err
}

// parseKeys reads keys that are parted by commas or space. A # begins a comment.
func parseKeys(source, text string) (keys [][]byte, err error) {
	for line := range strings.Lines(text) {
		line, _, _ = strings.Cut(line, "#")
		for word := range strings.FieldsFuncSeq(line, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
			key := decodeKey(word)
			if key == nil {
				return nil, fmt.Errorf("key %d in %s is not 32 bytes in hex (64 characters) or base64 (44)", len(keys)+1, source)
			}
			keys = append(keys, key)
		}
	}
	return keys, nil
}

// decodeKey returns nil unless word spells 32 bytes. No word does so in two ways.
func decodeKey(word string) []byte {
	for _, decode := range []func(string) ([]byte, error){
		hex.DecodeString, base64.RawStdEncoding.DecodeString, base64.RawURLEncoding.DecodeString,
	} {
		if key, err := decode(strings.TrimSuffix(word, "=")); err == nil && len(key) == 32 {
			return key
		}
	}
	return nil
}
