package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/openai/openai-go/v3"

	"github.com/takeln/takeln/runtime"
)

// maxBytes bounds what one call reads or writes.
const maxBytes = 64 << 10

var toolDefinitions = []openai.ChatCompletionToolUnionParam{
	define("list_files", `List a folder. The top one is ".".`, "path"),
	define("read_file", "Read a text file.", "path"),
	define("write_file", "Create or replace a text file. The user is asked first.", "path", "content"),
}

func define(name, description string, parameters ...string) openai.ChatCompletionToolUnionParam {
	properties := map[string]any{}
	for _, p := range parameters {
		properties[p] = map[string]string{"type": "string"}
	}
	return openai.ChatCompletionFunctionTool(openai.FunctionDefinitionParam{
		Name: name, Description: openai.String(description),
		Parameters: openai.FunctionParameters{"type": "object", "properties": properties, "required": parameters},
	})
}

// Arguments are those of any tool. A question carries them, for the person to see.
//
//takeln:input
type Arguments struct {
	Path    string `json:"path"`
	Content string `json:"content"`
}

// runTool does what the model asked. files refuses any path that leads out of
// it, also by way of a symbolic link.
func runTool(ctx context.Context, files *os.Root, call Call) (string, error) {
	var args Arguments
	if err := json.Unmarshal([]byte(call.Arguments), &args); err != nil {
		return "", fmt.Errorf("the arguments are not valid: %w", err)
	}
	if args.Path = cmp.Or(args.Path, "."); !filepath.IsLocal(args.Path) {
		return "", fmt.Errorf("%q is outside the folder", args.Path)
	}
	// Opening a pipe or a device could block for ever.
	if info, err := files.Stat(args.Path); err == nil && !info.IsDir() && !info.Mode().IsRegular() {
		return "", fmt.Errorf("%q is neither a file nor a folder", args.Path)
	}
	switch call.Tool {
	case "list_files":
		return listFiles(files, args.Path)
	case "read_file":
		return readFile(files, args.Path)
	case "write_file":
		return writeFile(ctx, files, args)
	default:
		return "", fmt.Errorf("there is no tool %q", call.Tool)
	}
}

func listFiles(files *os.Root, path string) (string, error) {
	entries, err := fs.ReadDir(files.FS(), filepath.ToSlash(filepath.Clean(path)))
	if err != nil {
		return "", err
	}
	var list strings.Builder
	fmt.Fprintf(&list, "%d entries\n", len(entries))
	for _, entry := range entries {
		if list.Len() > maxBytes {
			return list.String() + "and more", nil
		}
		fmt.Fprintln(&list, fs.FormatDirEntry(entry))
	}
	return list.String(), nil
}

func readFile(files *os.Root, path string) (string, error) {
	f, err := files.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	content, err := io.ReadAll(io.LimitReader(f, maxBytes+1))
	if len(content) > maxBytes {
		return "", fmt.Errorf("%q has more than %d bytes", path, maxBytes)
	}
	return string(content), err
}

// writeFile asks first. The answer is tied to these very arguments, and writing
// the same bytes again after a crash does no harm.
func writeFile(ctx context.Context, files *os.Root, args Arguments) (string, error) {
	if len(args.Content) > maxBytes {
		return "", fmt.Errorf("the content has more than %d bytes", maxBytes)
	}
	message := fmt.Sprintf("Write %d bytes to %q?", len(args.Content), args.Path)
	permission, err := runtime.Ask[Permission](ctx, "write_file", message, runtime.Data(args))
	if err != nil {
		return "", err
	}
	if !permission.Allow {
		return "", errors.New("the user said no")
	}
	if err := files.MkdirAll(filepath.Dir(args.Path), 0o700); err != nil {
		return "", err
	}
	return "Written.", files.WriteFile(args.Path, []byte(args.Content), 0o600)
}
